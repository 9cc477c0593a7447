/* Parsing tables. */
#include "frontend/parser/parser.h"

/* values = expression | "[" values {"," values} [","] "]"
 * Stores those that one index of this dimension leads to, from `*next` on. */
static void parse_values(tn_parser *p, const tn_array *table, int dimension, tn_constant **next) {
    tn_place where = tn_here(p);
    bool is_value = dimension == table->extents.count;
    if (is_value == tn_accept(p, "["))
        tn_fail(p->c, where, "table '%s' has rank %d, so its brackets nest %d deep", table->name,
                table->extents.count, table->extents.count);
    if (is_value) {
        *(*next)++ = tn_table_value(p->b, where, table->type, tn_parse_expression(p));
        return;
    }
    int extent = (int)table->extents.items[dimension]->constant.integer, count = 0;
    TN_EACH_ITEM (p, "]") {
        if (count++ == extent)
            tn_fail(p->c, tn_here(p), "dimension %d of table '%s' has extent %d, but more items",
                    dimension + 1, table->name, extent);
        parse_values(p, table, dimension + 1, next);
    }
    if (count < extent)
        tn_fail(p->c, where, "dimension %d of table '%s' has extent %d, but %d item%s",
                dimension + 1, table->name, extent, count, count == 1 ? "" : "s");
}

/* table = dotted ":" TYPE "[" expressions "]" "=" values */
const tn_array *tn_parse_table(tn_parser *p) {
    tn_place where = tn_here(p);
    const char *name = tn_take_dotted(p, "a table");
    tn_expect(p, ":");
    tn_type type = tn_parse_type(p);
    if (!tn_accept(p, "["))
        tn_refuse_local(p, where, name);
    tn_terms extents = tn_parse_list(p, "]");
    tn_constant *values = TN_NEW(p->c, tn_constant, tn_table_size(p->b, where, name, extents));
    tn_array *table = tn_declare_tensor(p->b, where, name, TN_ROLE_TABLE, type, extents);
    table->values = values;
    tn_expect(p, "=");
    parse_values(p, table, 0, &values);
    return table;
}
