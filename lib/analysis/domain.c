#include "analysis/domain.h"

#include "base/names.h"
#include "expr/code.h"
#include <math.h>
#include <string.h>

static const char *const names[] = {"triangle", "tetrahedron", "gasket", "carpet",
                                    "pyramid",  "menger",      NULL};
static const char *const patterns[] = {
    NULL, NULL, "11/10", "111/101/111", "11/10|10/00", "111/101/111|101/000/101|111/101/111"};

/* Rows of 0 and 1, with / between rows and | between planes. */
static bool read_pattern(const char *pattern, ts_domain *domain) {
    int scale = domain->scale = (int)strspn(pattern, "01"), position = 0;
    domain->dimensions = strchr(pattern, '|') ? 3 : 2;
    int all = domain->dimensions == 3 ? scale * scale * scale : scale * scale;
    for (const char *c = pattern; scale >= 2 && scale <= 22 && all <= TS_MAX_CELLS; c++) {
        if (*c != '0' && *c != '1')
            return false;
        if (*c == '1')
            domain->cells[domain->cell_count++] = position;
        if (++position == all)
            return !c[1] && domain->cell_count;
        if (position % scale == 0 && *++c != (position % (scale * scale) ? '/' : '|'))
            return false;
    }
    return false;
}

static int64_t triangular(int64_t n) {
    return n * (n + 1) / 2;
}
static int64_t tetrahedral(int64_t n) {
    return triangular(n) * (n + 2) / 3;
}

tilesim_status ts_domain_make(const char *name, int64_t side, ts_domain *domain,
                              tilesim_error **error) {
    int known = ts_word_index(names, name);
    *domain = (ts_domain){.dimensions = 2 + (known == 1)};
    if ((known < 0 || patterns[known]) && !read_pattern(known < 0 ? name : patterns[known], domain))
        return TS_BAD(TS_NOWHERE,
                      "unknown domain '%s'; give a square pattern of kept cells such as 10/11 "
                      "(with | between "
                      "planes), or %s",
                      name, ts_remedy_from_words(names, name).text);
    int64_t usual = domain->dimensions == 2 ? 256 : 32;
    domain->side = domain->scale ? 1 : side ? side : usual;
    for (domain->points = 1; domain->scale && domain->side < (side ? side : usual - usual / 4);
         domain->levels++)
        domain->side *= domain->scale;
    if (side && side != domain->side)
        return TS_BAD(TS_NOWHERE,
                      "the side %lld is not a power of this fractal's scale, %d; use %lld",
                      (long long)side, domain->scale, (long long)domain->side);
    if (pow((double)domain->side, domain->dimensions) > 0x1p56)
        return TS_BAD(TS_NOWHERE,
                      "overflow: the bounding box has over 2^56 CTAs; use a smaller side");
    if (domain->scale)
        ts_apply(TS_OP_POW, domain->cell_count, domain->levels, &domain->points);
    else
        domain->points =
            domain->dimensions == 2 ? triangular(domain->side) : tetrahedral(domain->side);
    return TILESIM_OK;
}

void ts_domain_map(const ts_domain *domain, int64_t index, int64_t *point) {
    int64_t root = 0;
    point[0] = point[1] = point[2] = 0;
    for (int64_t level = 0, unit = 1; level < domain->levels;
         level++, unit *= domain->scale, index /= domain->cell_count)
        for (int d = 0, cell = domain->cells[index % domain->cell_count]; d < domain->dimensions;
             d++, cell /= domain->scale)
            point[d] += cell % domain->scale * unit;
    if (domain->scale)
        return;
    if (domain->dimensions == 3) {
        ts_apply(TS_OP_ROOT, 6 * index, 3, &root);
        *point = root - (tetrahedral(root) > index);
        index -= tetrahedral(*point++);
    }
    ts_apply(TS_OP_ROOT, 8 * index + 1, 2, &root);
    point[0] = (root - 1) / 2;
    point[1] = index - triangular(point[0]);
}

int64_t ts_domain_index(const ts_domain *domain, const int64_t *point) {
    int last = domain->dimensions - 1;
    for (int d = 0; d <= last; d++)
        if (point[d] < 0 || point[d] >= domain->side ||
            (!domain->scale && d && point[d] > point[d - 1]))
            return -1;
    if (!domain->scale)
        return (last == 2 ? tetrahedral(point[0]) : 0) + triangular(point[last - 1]) + point[last];
    int64_t index = 0;
    for (int64_t unit = domain->side / domain->scale; unit; unit /= domain->scale) {
        int cell = 0, digit = 0;
        for (int d = last; d >= 0; d--)
            cell = cell * domain->scale + (int)(point[d] / unit % domain->scale);
        while (digit < domain->cell_count && domain->cells[digit] != cell)
            digit++;
        if (digit == domain->cell_count)
            return -1;
        index = index * domain->cell_count + digit;
    }
    return index;
}

void ts_domain_print_cuda(const ts_domain *domain, ts_text *text) {
    bool solid = domain->dimensions == 3;
    ts_printf(text, "__device__ inline uint%d domain_map(unsigned long long L) {\n",
              domain->dimensions);
    if (!domain->scale) {
        ts_puts(text, "    // A floating-point root is only a guess, which integers correct.\n");
        if (solid)
            ts_puts(text, "    unsigned long long z = (unsigned long long)cbrt(6.0 * L) + 1;\n"
                          "    while (z * (z + 1) * (z + 2) / 6 > L) z--;\n    L -= z * (z + 1) * "
                          "(z + 2) / 6;\n");
        ts_printf(text,
                  "    unsigned long long i = (unsigned long long)sqrt(2.0 * L) + 1;\n    while (i "
                  "* (i + 1) / 2 > L) i--;\n"
                  "    return make_uint%d(%si, L - i * (i + 1) / 2);\n}\n",
                  domain->dimensions, solid ? "z, " : "");
        return;
    }
    ts_printf(text, "    const unsigned short cells[%d] = {", domain->cell_count);
    for (int i = 0; i < domain->cell_count; i++)
        ts_printf(text, "%s%d", i ? ", " : "", domain->cells[i]);
    int s = domain->scale;
    ts_printf(text,
              "};\n    uint%d p = {};\n    for (unsigned level = 0, unit = 1; level < %d; level++, "
              "unit *= %d, L /= %d) {\n"
              "        unsigned cell = cells[L %% %d];\n        p.x += cell %% %d * unit;\n        "
              "p.y += cell / %d %% %d * unit;\n",
              domain->dimensions, domain->levels, s, domain->cell_count, domain->cell_count, s, s,
              s);
    if (solid)
        ts_printf(text, "        p.z += cell / %d * unit;\n", s * s);
    ts_puts(text, "    }\n    return p;\n}\n");
}
