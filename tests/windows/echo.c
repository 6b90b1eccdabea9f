/* Takes the place of Graphviz's `dot`: prints its first argument, and then its input. */
#include <stdio.h>

int main(int argc, char **argv)
{
    puts(argc > 1 ? argv[1] : "");
    for (int c; (c = getchar()) != EOF;)
        putchar(c);
    return 0;
}
