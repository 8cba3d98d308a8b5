#include "common/engine/path/path.h"

static const struct {
    weft_path_state from;
    weft_path_state to;
} arrows[] = {
    [WEFT_PATH_VALIDATED] = {WEFT_PATH_PROBING, WEFT_PATH_VALID},
    [WEFT_PATH_TIMED_OUT] = {WEFT_PATH_VALID, WEFT_PATH_SUSPECT},
    [WEFT_PATH_CLEARED] = {WEFT_PATH_SUSPECT, WEFT_PATH_VALID},
    [WEFT_PATH_FAILED] = {WEFT_PATH_SUSPECT, WEFT_PATH_DOWN},
    [WEFT_PATH_ECHOED] = {WEFT_PATH_DOWN, WEFT_PATH_VALID},
};

bool weft_path_apply(weft_path *path, weft_path_event event)
{
    if (path->state != arrows[event].from)
        return false;
    path->state = arrows[event].to;
    return true;
}
