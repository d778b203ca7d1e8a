#include "study/statistics.h"

#include <math.h>
#include <stdlib.h>

static int compare_values(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double ts_quantile(double *values, int count, double share) {
    if (!count)
        return NAN;
    qsort(values, (size_t)count, sizeof *values, compare_values);
    double position = share * (count - 1);
    int below = (int)position;
    return values[below] +
           (position - below) * (values[TS_MIN(below + 1, count - 1)] - values[below]);
}

double ts_kendall_tau(const double *a, const double *b, int count) {
    double agreement = 0, untied_a = 0, untied_b = 0;
    for (int i = 0; i < count; i++)
        for (int j = 0; j < i; j++) {
            int in_a = compare_values(&a[i], &a[j]), in_b = compare_values(&b[i], &b[j]);
            agreement += in_a * in_b;
            untied_a += in_a != 0;
            untied_b += in_b != 0;
        }
    return untied_a && untied_b ? agreement / sqrt(untied_a * untied_b) : NAN;
}

/* The chance of a U of at most `u`: the coefficients of a Gaussian binomial, built factor by
 * factor. */
static tilesim_status exact_tail(ts_arena *arena, int small, int large, int u, double *tail,
                                 tilesim_error **error) {
    double *ways, all = 1;
    TS_NEW(arena, ways, u + 1);
    ways[0] = 1;
    for (int i = 1; i <= small; i++) {
        for (int at = u; at >= large + i; at--)
            ways[at] -= ways[at - large - i];
        for (int at = i; at <= u; at++)
            ways[at] += ways[at - i];
        all = all * (large + i) / i;
    }
    *tail = 0;
    for (int at = 0; at <= u; at++)
        *tail += ways[at] / all;
    return TILESIM_OK;
}

tilesim_status ts_mann_whitney(ts_arena *arena, const double *a, int a_count, const double *b,
                               int b_count, double *u, double *p, tilesim_error **error) {
    double ties = 0, pairs = (double)a_count * b_count, n = a_count + b_count, tail;
    *u = 0;
    for (int i = 0, j = 0; i < a_count || j < b_count;) {
        double value = j == b_count || (i < a_count && a[i] < b[j]) ? a[i] : b[j], in_a = 0,
               in_b = 0;
        for (; i < a_count && a[i] == value; i++)
            in_a++;
        for (; j < b_count && b[j] == value; j++)
            in_b++;
        *u += in_a * (j - in_b / 2);
        ties += pow(in_a + in_b, 3) - (in_a + in_b);
    }
    double lesser = fmin(*u, pairs - *u), variance = pairs / 12 * (n + 1 - ties / (n * (n - 1)));
    if (TS_MIN(a_count, b_count) <= 8 && !ties)
        TS_TRY(exact_tail(arena, TS_MIN(a_count, b_count), TS_MAX(a_count, b_count), (int)lesser,
                          &tail, error));
    else
        tail = variance > 0 ? erfc((pairs / 2 - lesser - 0.5) / sqrt(2 * variance)) / 2 : 1;
    *p = fmin(2 * tail, 1);
    return TILESIM_OK;
}

tilesim_status ts_adjust_p_values(ts_arena *arena, const double *p, int count, double *adjusted,
                                  tilesim_error **error) {
    struct {
        double p; /* first, for compare_values */
        int position;
    } * tests;
    int tested = 0;
    TS_NEW(arena, tests, count);
    for (int i = 0; i < count; i++) {
        adjusted[i] = NAN;
        tests[tested].p = p[i];
        tests[tested].position = i;
        tested += !isnan(p[i]);
    }
    qsort(tests, (size_t)tested, sizeof *tests, compare_values);
    double least = 1;
    for (int i = tested - 1; i >= 0; i--)
        adjusted[tests[i].position] = least = fmin(least, tests[i].p * tested / (i + 1));
    return TILESIM_OK;
}
