/* docs/reference/instructions.md ends with the emulator's table of forms. This keeps the two the
 * same: run it with FATINSPECT_REWRITE=1 to bring the page up to date. */
#include "support.h"

#include "emulator/ptx/form.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PAGE TESTDATA "/../docs/reference/instructions.md"
#define MARK \
    "<!-- The rest of this page is generated: see tests/unit/test_instructions_page.c. -->\n"

enum { MOST_PAGE_BYTES = 1 << 17 };

static bool repeats_earlier_row(const ptx_family *family, size_t row) {
    for (size_t i = 0; i < row; i++)
        if (strcmp(family->forms[i].spelling, family->forms[row].spelling) == 0)
            return true;
    return false;
}

static char *render_table(void) {
    char *table;
    size_t size;
    FILE *stream = open_memstream(&table, &size);
    assert_non_null(stream);
    for (size_t i = 0; ptx_family_at(i); i++) {
        const ptx_family *family = ptx_family_at(i);
        fprintf(stream, "\n### %s\n\n```text\n", family->title);
        for (size_t row = 0; row < family->count; row++)
            if (!repeats_earlier_row(family, row))
                fprintf(stream, "%s\n", family->forms[row].spelling);
        fputs("```\n", stream);
    }
    assert_int_equal(fclose(stream), 0);
    return table;
}

static void the_page_lists_every_form(void **state) {
    (void)state;
    static char page[MOST_PAGE_BYTES];
    FILE *file = fopen(PAGE, "r");
    assert_non_null(file);
    assert_in_range(fread(page, 1, sizeof page - 1, file), 1, sizeof page - 2);
    fclose(file);
    const char *mark = strstr(page, MARK);
    assert_non_null(mark);
    const char *listed = mark + strlen(MARK);

    char *table = render_table();
    bool is_current = strcmp(listed, table) == 0;
    if (!is_current && getenv("FATINSPECT_REWRITE")) {
        file = fopen(PAGE, "w");
        assert_non_null(file);
        fprintf(file, "%.*s%s", (int)(listed - page), page, table);
        is_current = fclose(file) == 0;
    }
    free(table);
    if (!is_current)
        fail_msg("docs/reference/instructions.md is out of date; "
                 "run this test with FATINSPECT_REWRITE=1");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_page_lists_every_form)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
