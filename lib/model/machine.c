#include "model/machine.h"

const char *const ts_unit_names[TS_UNITS + 1] = {
    "issue",  "tensor", "fma",      "alu",    "sfu",        "fp64",      "shared",
    "tmem",   "tma",    "cp_async", "port",   "store_port", "in_flight", "noc",
    "fabric", "l2",     "dram",     "nvlink", NULL};

const char *const ts_unit_descriptions[TS_UNITS] = {"instruction issue",
                                                    "the tensor cores",
                                                    "the FMA pipes",
                                                    "the ALU pipes",
                                                    "the special-function units",
                                                    "the FP64 pipes",
                                                    "shared-memory bandwidth",
                                                    "tensor-memory bandwidth",
                                                    "the TMA engines",
                                                    "the cp.async path",
                                                    "the SMs' load ports",
                                                    "the SMs' store ports",
                                                    "the bytes that an SM can have in flight",
                                                    "the SM-to-SM network",
                                                    "the fabric between SMs and L2",
                                                    "L2 bandwidth",
                                                    "DRAM bandwidth",
                                                    "NVLink"};

void ts_machine_init(ts_machine *machine, const tilesim_arch *arch, double clock_hz) {
    *machine = (ts_machine){
        .arch = arch, .clock_hz = clock_hz, .sms = (int)ts_arch_number(arch, TS_KEY_SM_COUNT)};
    for (ts_key key = 0; key < TS_KEYS; key++) {
        double value = ts_arch_number(arch, key);
        if (ts_keys[key].dimension == TS_DURATION)
            machine->ticks[key] = ts_arch_in_cycles(arch, key, clock_hz) * TS_TICKS_PER_CYCLE;
        else if (ts_keys[key].dimension != TS_BANDWIDTH)
            machine->value[key] = value;
        else if (value > 0)
            machine->ticks_per_byte[key] =
                TS_TICKS_PER_CYCLE / ts_arch_in_cycles(arch, key, clock_hz);
    }
}
