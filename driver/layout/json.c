/* Layouts as JSON strings. */
#include "ir/layout.h"

#include <jansson.h>

bool tn_layout_save(const tn_layout *layout, char json[TN_LAYOUT_JSON_BYTES]) {
    json_t *string = tn_layout_error(layout) ? NULL : json_string(tn_layout_name(layout));
    size_t size = string ? json_dumpb(string, json, TN_LAYOUT_JSON_BYTES - 1, JSON_ENCODE_ANY) : 0;
    json_decref(string);
    json[size] = '\0';
    return size > 0;
}

tn_layout tn_layout_load(const char *json) {
    if (!json)
        return tn_layout_refusal("layout: the JSON text is null");
    json_error_t error;
    json_t *value = json_loads(json, JSON_DECODE_ANY, &error);
    if (!value)
        return tn_layout_refusal("layout: invalid JSON: %s", error.text);
    tn_layout layout = json_is_string(value)
                           ? tn_layout_parse(json_string_value(value))
                           : tn_layout_refusal("layout: the JSON value is not a string");
    json_decref(value);
    return layout;
}
