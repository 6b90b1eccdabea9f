/* Measured statistics in the text form: `(count=8, nans=1, min=-0.5, max=2.0)`. A field that is
 * left out is 0. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "text/parser.h"
#include "text/printer.h"

static void print_count(tg_buffer *out, const char *key, int64_t count)
{
    if (count != 0)
        tg_buffer_printf(out, ", %s=%" PRId64, key, count);
}

static void print_real(tg_buffer *out, const char *key, double number)
{
    char rounded[32];
    (void)snprintf(rounded, sizeof rounded, "%.6g", number);
    tg_buffer_printf(out, ", %s=", key);
    tg_buffer_double(out, strtod(rounded, NULL));
}

void tg_print_statistics(tg_buffer *out, const char *keyword, const tg_statistics *statistics)
{
    tg_buffer_printf(out, " %s(count=%" PRId64, keyword, statistics->count);
    print_count(out, "zeros", statistics->zeros);
    print_count(out, "nans", statistics->nans);
    print_count(out, "posinfs", statistics->positive_infinities);
    print_count(out, "neginfs", statistics->negative_infinities);
    if (tg_statistics_non_finite(statistics) < statistics->count) {
        print_real(out, "min", statistics->minimum);
        print_real(out, "max", statistics->maximum);
        print_real(out, "mean", statistics->mean);
        print_real(out, "std", statistics->deviation);
    }
    if (statistics->has_gradient)
        print_real(out, "gradient", statistics->gradient_norm);
    tg_buffer_putc(out, ')');
}

static bool take_field(tg_parser *self, const char *key)
{
    if (!tg_take_word(self, key))
        return false;
    tg_expect(self, "=");
    return true;
}

/* Takes a number of elements, of the `*left` that no other field has counted. */
static int64_t scan_share(tg_parser *self, int64_t *left)
{
    int64_t share = tg_scan_integer(self, 0, *left);
    *left -= share;
    return share;
}

static double scan_real(tg_parser *self)
{
    return tg_number_as_double(tg_scan_number(self));
}

static void parse_field(tg_parser *self, tg_statistics *statistics, int64_t *left)
{
    if (take_field(self, "zeros")) {
        statistics->zeros = scan_share(self, left);
    } else if (take_field(self, "nans")) {
        statistics->nans = scan_share(self, left);
    } else if (take_field(self, "posinfs")) {
        statistics->positive_infinities = scan_share(self, left);
    } else if (take_field(self, "neginfs")) {
        statistics->negative_infinities = scan_share(self, left);
    } else if (take_field(self, "min")) {
        statistics->minimum = scan_real(self);
    } else if (take_field(self, "max")) {
        statistics->maximum = scan_real(self);
    } else if (take_field(self, "mean")) {
        statistics->mean = scan_real(self);
    } else if (take_field(self, "std")) {
        statistics->deviation = scan_real(self);
    } else if (take_field(self, "gradient")) {
        statistics->has_gradient = true;
        statistics->gradient_norm = scan_real(self);
    } else {
        tg_expected(self, "a statistic, such as `mean=0.5`");
    }
}

const tg_statistics *tg_parse_statistics(tg_parser *self)
{
    tg_statistics *statistics = TG_NEW(self->ctx->arena, tg_statistics);
    tg_expect(self, "(");
    if (!take_field(self, "count"))
        tg_expected(self, "`count=`, with which statistics begin");
    statistics->count = tg_scan_integer(self, 0, INT64_MAX);
    int64_t left = statistics->count;
    for (size_t i = 1; tg_has_item(self, ")", i); i++)
        parse_field(self, statistics, &left);
    self->graph->is_measured = true;
    return statistics;
}
