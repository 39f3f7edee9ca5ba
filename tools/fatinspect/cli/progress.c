#include "cli/progress.h"

#include "base/unicode.h"
#include "output/escape.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#define FIRST_DELAY_MS 400
#define REDRAW_MS 100
#define BAR_WIDTH 20
#define ERASE_LINE "\r\033[K"

/* There is one terminal, so there is one line. */
static struct {
    bool started, wanted, shown;
    int64_t next_draw_ms;
} line;

static int64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

size_t terminal_width(int descriptor) {
    struct winsize size;
    return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

/* Returns the end of a path, which is its most informative part, cut to fit `width` columns. */
static span fitting_end(const text *name, size_t width) {
    span rest = text_span(name);
    for (size_t taken = display_width(rest); taken > width && rest.size;) {
        uint32_t character;
        size_t length = utf8_next(rest, &character);
        taken -= min_u64(taken, display_width(span_slice(rest, 0, length)));
        rest = span_from(rest, length);
    }
    return rest;
}

static void draw(const char *path, const char *member, double done) {
    text bar = {0}, name = {0};
    size_t filled = (size_t)(done * BAR_WIDTH);
    text_add_char(&bar, '[');
    text_repeat(&bar, '#', filled);
    text_repeat(&bar, '.', BAR_WIDTH - filled);
    text_printf(&bar, "] %3d%% ", (int)(done * 100));
    escape_line(&name, path);
    if (member) {
        text_add(&name, ", ");
        escape_line(&name, member);
    }
    /* A line that wrapped could not be erased. */
    size_t room = terminal_width(STDERR_FILENO) - 1;
    if (room > bar.size) {
        span end = fitting_end(&name, room - bar.size);
        fflush(stdout);
        fprintf(stderr, ERASE_LINE "%s%.*s", text_string(&bar), (int)end.size, end.data);
        line.shown = true;
        /* This waits in the buffer, so whatever a command prints next erases the line first. */
        if (isatty(STDOUT_FILENO))
            fputs(ERASE_LINE, stdout);
    }
    text_free(&bar);
    text_free(&name);
}

void progress_show(const char *path, const char *member, double done) {
    if (!line.started) {
        line.started = true;
        line.wanted = is_interactive_terminal(STDERR_FILENO);
        line.next_draw_ms = now_ms() + FIRST_DELAY_MS;
    }
    if (!line.wanted || now_ms() < line.next_draw_ms)
        return;
    line.next_draw_ms = now_ms() + REDRAW_MS;
    draw(path, member, done);
}

void progress_clear(void) {
    if (!line.shown)
        return;
    fflush(stdout);
    fputs(ERASE_LINE, stderr);
    line.shown = false;
}

bool is_interactive_terminal(int descriptor) {
    const char *no_colour = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(descriptor) && !(no_colour && *no_colour) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}
