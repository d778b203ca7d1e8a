/* How the SMs are grouped into GPCs: by the GPU's own list, or else by a rule. */
#include "arch/arch.h"

#include "base/limits.h"
#include <stdlib.h>
#include <string.h>

static int sm_count(const tilesim_arch *arch) {
    return (int)ts_arch_number(arch, TS_KEY_SM_COUNT);
}

static int listed_sms(const ts_gpc_list *list) {
    int sms = 0;
    for (int i = 0; i < list->count; i++)
        sms += list->sms[i];
    return sms;
}

/* The list is of one chip, so it says nothing of one with more or fewer SMs. */
static bool lists_its_gpcs(const tilesim_arch *arch) {
    return listed_sms(&arch->gpcs) == sm_count(arch);
}

tilesim_status ts_arch_list_gpcs(tilesim_arch *arch, const char *sizes, ts_where where,
                                 tilesim_error **error) {
    static const char separators[] = "[], ";
    ts_gpc_list list = {0};
    for (const char *at = sizes; *(at += strspn(at, separators));) {
        char *end;
        long sms = strtol(at, &end, 10);
        if (sms < 1 || sms > TS_MAX_SMS || list.count == TS_MAX_LISTED_GPCS)
            return TS_BAD(where,
                          TS_GPC_SIZES " is '%s'; give the SMs of up to %d GPCs, as in [18, 16, 2]",
                          sizes, TS_MAX_LISTED_GPCS);
        list.sms[list.count++] = (int)sms;
        at = end;
    }
    if (listed_sms(&list) != sm_count(arch))
        return TS_BAD(where,
                      TS_GPC_SIZES " adds up to %d SMs, and sm.count is %d; set sm.count first and "
                                   "make them agree, or leave the list out",
                      listed_sms(&list), sm_count(arch));
    arch->gpcs = list;
    return TILESIM_OK;
}

void ts_arch_print_gpcs(ts_text *text, const tilesim_arch *arch) {
    if (!lists_its_gpcs(arch))
        return;
    for (int i = 0; i < arch->gpcs.count; i++)
        ts_printf(text, "%s%d", i ? ", " : "  sizes: [", arch->gpcs.sms[i]);
    ts_puts(text, "] # SMs in each GPC, in place of the two keys above\n");
}

int ts_arch_cluster_places(const tilesim_arch *arch, int cluster_ctas) {
    int sms = sm_count(arch), full = (int)ts_arch_number(arch, TS_KEY_GPC_SMS), places = 0;
    if (lists_its_gpcs(arch)) {
        for (int i = 0; i < arch->gpcs.count; i++)
            places += arch->gpcs.sms[i] / cluster_ctas;
        return places;
    }
    /* Strays are what harvesting leaves over, so a small GPU keeps at least one whole GPC. */
    int grouped = TS_MAX(sms - (int)ts_arch_number(arch, TS_KEY_GPC_STRAY_SMS), TS_MIN(sms, full));
    return grouped / full * (full / cluster_ctas) + grouped % full / cluster_ctas +
           (cluster_ctas <= 2 ? (sms - grouped) / cluster_ctas : 0);
}
