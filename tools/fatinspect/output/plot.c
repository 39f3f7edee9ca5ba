#include "output/plot.h"

#define ROWS 4
#define LEVELS 8 /* in one row */
#define MARGIN 8 /* characters to the left of the bars */

static const char *bar_part(const plot *p, double value, int row) {
    static const char *const parts[LEVELS + 1] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    int height = value < p->top ? (int)(value / p->top * ROWS * LEVELS + 0.5) : ROWS * LEVELS;
    if (!height && value > 0)
        height = 1;
    int level = value > 0 ? height - row * LEVELS : 0;
    return parts[level < 0 ? 0 : min_u64((uint64_t)level, LEVELS)];
}

static void draw_row(const plot *p, int row, text *out) {
    if (row % 2)
        text_printf(out, "%*.0f%s ┤", MARGIN - 2 - (int)strlen(p->unit), p->top * (row + 1) / ROWS,
                    p->unit);
    else
        text_printf(out, "%*s│", MARGIN - 1, "");
    size_t end = p->count;
    while (end && *bar_part(p, p->values[end - 1], row) == ' ')
        end--;
    for (size_t i = 0; i < end * p->bar_width; i++)
        text_add(out, bar_part(p, p->values[i / p->bar_width], row));
    text_add_char(out, '\n');
}

void plot_draw(const plot *p, text *out) {
    for (int row = ROWS - 1; row >= 0; row--)
        draw_row(p, row, out);
    size_t width = p->count * p->bar_width;
    size_t marked = p->marked * p->bar_width;
    text_printf(out, "%*s└", MARGIN - 1, "");
    for (size_t i = 0; i < width; i++)
        text_add(out, p->mark && i == marked ? "▲" : "─");
    if (p->mark)
        text_printf(out, "  ▲ %s", p->mark);
    size_t labels = strlen(p->left) + strlen(p->right);
    text_printf(out, "\n%*s%s", MARGIN, "", p->left);
    text_repeat(out, ' ', width > labels ? width - labels : 1);
    text_printf(out, "%s\n", p->right);
}
