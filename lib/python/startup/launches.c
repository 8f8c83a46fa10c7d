// SPDX-License-Identifier: MIT
/*
 * The part of the preloaded library that reports a Python which is started without flyrec's
 * variables, as by `env -i`. It wraps the calls that start a program, and changes nothing in them.
 * They may come from a child of vfork(), so nothing here allocates.
 */
#include "annotate/launches.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <unistd.h>

static char invitation[LONGEST_INVITATION];
static struct {
	typeof(execv) *execv, *execvp;
	typeof(execve) *execve, *execvpe;
	typeof(posix_spawn) *posix_spawn, *posix_spawnp;
} next;

__attribute__((constructor)) static void prepare(void)
{
	snprintf(invitation, sizeof(invitation), "%s", getenv(INVITATION_VARIABLE) ?: "");
	next.execv = dlsym(RTLD_NEXT, "execv");
	next.execvp = dlsym(RTLD_NEXT, "execvp");
	next.execve = dlsym(RTLD_NEXT, "execve");
	next.execvpe = dlsym(RTLD_NEXT, "execvpe");
	next.posix_spawn = dlsym(RTLD_NEXT, "posix_spawn");
	next.posix_spawnp = dlsym(RTLD_NEXT, "posix_spawnp");
}

static bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

static bool has_variable(char *const *environment, const char *prefix)
{
	for (; environment && *environment; environment++)
		if (starts_with(*environment, prefix))
			return true;
	return false;
}

static bool is_python_script(const char *path)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	char start[256] = "";

	if (fd < 0)
		return false;

	bool has_text = pread(fd, start, sizeof(start) - 1, 0) > 0;

	close(fd);
	start[strcspn(start, "\n")] = '\0';
	return has_text && starts_with(start, "#!") && strstr(start, "python");
}

/* A caller that searches PATH itself tries files that are not there. */
static bool is_python(const char *program)
{
	const char *slash = strrchr(program, '/');

	if (!slash)
		return starts_with(program, "python");
	return !access(program, X_OK) &&
	       (starts_with(slash + 1, "python") || is_python_script(program));
}

static void report(const char *program)
{
	char text[LONGEST_INVITATION + LONGEST_LAUNCH_PATH];
	int size = snprintf(text, sizeof(text), "%s%c%.*s", invitation, '\0',
			    LONGEST_LAUNCH_PATH - 1, program);
	struct sockaddr_un address;
	socklen_t address_size = launch_socket_address(invitation, &address);
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0)
		return;
	sendto(fd, text, size, MSG_NOSIGNAL, (struct sockaddr *)&address, address_size);
	close(fd);
}

static void check(const char *program, char *const *environment)
{
	int saved = errno;

	/* Another library's constructor may start a program before ours has run. */
	if (!next.posix_spawnp)
		prepare();
	if (*invitation && program &&
	    !(has_variable(environment, "FLYREC_PYTHON=") &&
	      has_variable(environment, INVITATION_VARIABLE "=")) &&
	    is_python(program))
		report(program);
	errno = saved;
}

#define WRAP(name, environment, parameters, ...) \
	int name parameters                      \
	{                                        \
		check(program, environment);     \
		return next.name(__VA_ARGS__);   \
	}
#define WRAP_EXEC(name) \
	WRAP(name, environ, (const char *program, char *const argv[]), program, argv)
#define WRAP_EXEC_WITH_ENVIRONMENT(name)                                                         \
	WRAP(name, envp, (const char *program, char *const argv[], char *const envp[]), program, \
	     argv, envp)
#define WRAP_SPAWN(name)                                                                    \
	WRAP(name, envp,                                                                    \
	     (pid_t * pid, const char *program, const posix_spawn_file_actions_t *actions,  \
	      const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]), \
	     pid, program, actions, attributes, argv, envp)

WRAP_EXEC(execv)
WRAP_EXEC(execvp)
WRAP_EXEC_WITH_ENVIRONMENT(execve)
WRAP_EXEC_WITH_ENVIRONMENT(execvpe)
WRAP_SPAWN(posix_spawn)
WRAP_SPAWN(posix_spawnp)
