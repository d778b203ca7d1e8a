/* Compiling the user's program, and running it with the stand-in loaded before any other runtime.
 */
#include "study/cuda.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

extern char **environ; // NOLINT(readability-redundant-declaration)

enum { POLL_NS = 5000000, OWN_VARIABLES = 3 };
static const char *const files[] = {"settings.json", "records", "program"};

static char *joined(ts_cuda_run *run, const char *first, const char *second, const char *third) {
    ts_text text = {0};
    ts_printf(&text, "%s%s%s", first, second, third);
    char *kept = text.failed ? NULL : ts_strdup(&run->arena, ts_text_string(&text));
    ts_text_release(&text);
    return kept;
}

const char *ts_cuda_path(ts_cuda_run *run, const char *folder, const char *name) {
    return joined(run, folder, "/", name);
}

static tilesim_status run_to_end(ts_cuda_run *run, const char *const *command, char **environment,
                                 bool keeps_output, const char *remedy, tilesim_error **error) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all;
    pid_t child;
    sigfillset(&all);
    TS_NEED(!posix_spawnattr_init(&attributes) && !posix_spawn_file_actions_init(&actions));
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    int failure =
        keeps_output ? 0 : posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    if (!failure)
        failure = posix_spawnp(&child, command[0], &actions, &attributes, (char *const *)command,
                               environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (failure)
        return TS_BAD(TS_NOWHERE, "cannot run %s: %s; %s", command[0], strerror(failure), remedy);
    for (pid_t ended = 0; ended != child;) {
        if (!run->was_cancelled && ts_is_cancelled(run->options->cancel))
            run->was_cancelled = !kill(child, SIGKILL);
        if ((ended = waitpid(child, &run->status, WNOHANG)) < 0 && errno != EINTR)
            return TS_FAIL(TILESIM_SYSTEM, TS_NOWHERE,
                           "cannot wait for %s: %s; do not ignore SIGCHLD", command[0],
                           strerror(errno));
        if (!ended)
            nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
    }
    run->was_cancelled |= ts_is_cancelled(run->options->cancel);
    return TILESIM_OK;
}

static tilesim_status compile(ts_cuda_run *run, const char *source, const char **program,
                              tilesim_error **error) {
    int capability = ts_cuda_capability(&run->arch);
    const char *nvcc = getenv("NVCC");
    /* With the suffix, wgmma and tcgen05 compile, and can then be refused by name. */
    const char *suffix = capability == 90 || capability == 100 ? "a" : "";
    ts_phrase target = ts_phrase_of("-gencode=arch=compute_%d%s,code=[sm_%d%s,compute_%d%s]",
                                    capability, suffix, capability, suffix, capability, suffix);
    if (access(source, R_OK))
        return TS_BAD(TS_NOWHERE, "cannot read %s: %s; check the path", source, strerror(errno));
    TS_NEED(*program = ts_cuda_path(run, run->folder, "program"));
    const char *command[] = {nvcc ? nvcc : "nvcc",
                             "-O3",
                             "-lineinfo",
                             "-cudart=shared",
                             target.text,
                             source,
                             "-o",
                             *program,
                             NULL};
    TS_TRY(run_to_end(run, command, environ, false,
                      "install the CUDA toolkit, or name its compiler in NVCC", error));
    if (run->was_cancelled)
        return TS_CANCELLED();
    return run->status ? TS_BAD(((ts_where){source, 0}),
                                "nvcc failed, as it says above; mend that, or add flags in "
                                "NVCC_APPEND_FLAGS. Calls of closed libraries, "
                                "such as cuBLAS and cuDNN, cannot be simulated; use the shipped "
                                "workloads for those")
                       : TILESIM_OK;
}

/* The loader's lists keep what they had, after the stand-in. */
static tilesim_status make_environment(ts_cuda_run *run, const char *runtime, char ***environment,
                                       tilesim_error **error) {
    const char *const own[OWN_VARIABLES][2] = {{"LD_LIBRARY_PATH", runtime},
                                               {"LD_PRELOAD", "libcudart.so.13:libcudart.so.12"},
                                               {"TILESIM_CUDA", run->folder}};
    int count = 0;
    *environment = NULL;
    for (char **each = environ; *each; each++) {
        bool is_replaced = false;
        for (int i = 0; i < OWN_VARIABLES; i++)
            is_replaced |= ts_starts_with(*each, ts_phrase_of("%s=", own[i][0]).text);
        if (!is_replaced)
            TS_PUSH(&run->arena, *environment, count, *each);
    }
    for (int i = 0; i < OWN_VARIABLES; i++) {
        const char *before = ts_starts_with(own[i][0], "LD_") ? getenv(own[i][0]) : NULL;
        char *variable = joined(run, own[i][0], "=", own[i][1]);
        TS_NEED(variable &&
                (!before || !*before || (variable = joined(run, variable, ":", before))));
        TS_PUSH(&run->arena, *environment, count, variable);
    }
    TS_PUSH(&run->arena, *environment, count, NULL);
    return TILESIM_OK;
}

static tilesim_status make_folder(ts_cuda_run *run, tilesim_error **error) {
    const char *temporary = getenv("TMPDIR");
    char *folder =
        joined(run, temporary && *temporary == '/' ? temporary : "/tmp", "/", "tilesim-XXXXXX");
    TS_NEED(folder);
    run->folder = mkdtemp(folder);
    return run->folder ? TILESIM_OK
                       : TS_FAIL(TILESIM_SYSTEM, TS_NOWHERE,
                                 "cannot make %s: %s; name another folder in TMPDIR", folder,
                                 strerror(errno));
}

tilesim_status ts_cuda_execute(ts_cuda_run *run, const char *const *command,
                               tilesim_error **error) {
    const char *runtime = run->options->texts[TS_OPTION_RUNTIME], **own = NULL,
               *library = runtime ? ts_cuda_path(run, runtime, "libcudart.so.13") : NULL;
    char **environment;
    int count = 0;
    if (!library || access(library, R_OK))
        return TS_FAIL(TILESIM_SYSTEM, TS_NOWHERE,
                       "the stand-in for the CUDA runtime is not in %s; build it with `make cuda`",
                       runtime ? runtime : "a folder that the option \"runtime\" names");
    if (!*command)
        return TS_BAD(TS_NOWHERE, "no program is named; give a .cu file or a program");
    do
        TS_PUSH(&run->arena, own, count, command[count]);
    while (command[count - 1]);
    TS_TRY(make_folder(run, error));
    TS_TRY(ts_cuda_write_settings(run, error));
    if (ts_ends_with(*command, ".cu"))
        TS_TRY(compile(run, *command, own, error));
    else if (!strchr(*command, '/') && !access(*command, X_OK) && !ts_is_folder(*command))
        TS_NEED(*own = ts_cuda_path(run, ".", *command));
    TS_TRY(make_environment(run, runtime, &environment, error));
    return run_to_end(run, own, environment, !run->options->numbers[TS_OPTION_JSON],
                      "give a .cu file, or the path of a built program", error);
}

void ts_cuda_clean_up(ts_cuda_run *run) {
    for (int i = 0; run->folder && i < TS_COUNT(files); i++) {
        const char *path = ts_cuda_path(run, run->folder, files[i]);
        if (path)
            unlink(path);
    }
    if (run->folder)
        rmdir(run->folder);
}
