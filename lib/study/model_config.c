#include "study/model_config.h"
const ts_file_kind ts_model_files = {"model", "models/", ".json"};
