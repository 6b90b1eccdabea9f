/* Takes the place of Python: prints its arguments, and ends with a status of its own. */
#include <stdio.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        puts(argv[i]);
    return 7;
}
