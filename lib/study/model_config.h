#include "base/file.h"
extern const ts_file_kind ts_model_files;
