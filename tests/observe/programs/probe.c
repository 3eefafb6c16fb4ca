/* Each line of the file argv[1] is a question and a name. Prints all the answers as one JSON string.
 * The questions: read, exists, executable, list, link, run (a program on PATH) and variable. */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void answer(const char *question, const char *name) {
    char text[256] = "";
    if (!strcmp(question, "read")) {
        FILE *file = fopen(name, "r");
        if (file && fscanf(file, "%255s", text) == 1) printf("%s", text);
    } else if (!strcmp(question, "exists")) {
        struct stat about;
        printf("%d", stat(name, &about));
    } else if (!strcmp(question, "executable")) {
        printf("%d", access(name, X_OK));
    } else if (!strcmp(question, "list")) {
        struct dirent **entries;
        int count = scandir(name, &entries, NULL, alphasort);
        for (int index = 0; index < count; index++) printf("%s,", entries[index]->d_name);
    } else if (!strcmp(question, "link")) {
        if (readlink(name, text, sizeof text - 1) > 0) printf("%s", text);
    } else if (!strcmp(question, "run")) {
        fflush(stdout);
        if (fork() == 0) _exit(execlp(name, name, (char *)NULL));
        wait(NULL);
    } else if (getenv(name)) {
        printf("%s", getenv(name));
    }
}

int main(int count, char **arguments) {
    char question[32], name[256];
    FILE *file = fopen(arguments[1], "r");
    putchar('"');
    while (fscanf(file, "%31s %255s", question, name) == 2) {
        answer(question, name);
        putchar(';');
    }
    puts("\"");
}
