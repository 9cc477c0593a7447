#include "ir/target.h"

#include <string.h>

bool tn_target_has(const tn_target *target, const char *feature) {
    size_t length = strlen(feature);
    for (const char *at = strchr(target->features, '+'); at; at = strchr(at + 1, '+'))
        if (strcspn(at + 1, ",") == length && !strncmp(at + 1, feature, length))
            return true;
    return false;
}
