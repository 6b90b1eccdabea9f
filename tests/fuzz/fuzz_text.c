#include "exercise.h"
#include "text/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!tg_text_recognize((const char *)data, size))
        return -1; /* keeps it out of the corpus */
    exercise((tg_bytes){data, size}, purpose_for(size));
    return 0;
}
