#include "exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    exercise((tg_bytes){data, size}, purpose_for(size));
    return 0;
}
