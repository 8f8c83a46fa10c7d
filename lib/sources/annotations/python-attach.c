// SPDX-License-Identifier: MIT
#include "sources/annotations/python-attach.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/random.h>

#include "base/io.h"
#include "kernel/process.h"

#define CANNOT_ATTACH "--python: cannot attach to process %d"
#define MOST_PROCESSES 4096
#define LONGEST_ANSWER 1000

/*
 * Each thread that runs this appends a # to it, and the first goes on to set the hook. That one
 * appends a + if it has to build the hook, and then a = once it is set. If it fails, it appends a !
 * and the reason, so nothing is printed in the program's name.
 */
static const char script[] =
	"import os\n"
	"try:\n"
	"    with open(os.open(script, os.O_RDWR | os.O_APPEND), 'r+b', 0) as own:\n"
	"        own.write(b'#')\n"
	"        try:\n"
	"            if os.pread(own.fileno(), 1, own.tell() - 2) == b'\\n':\n"
	"                scope = {'__name__': 'flyrec.attach', '__file__': os.fsdecode(loader)}\n"
	"                with open(loader, 'rb') as file:\n"
	"                    exec(compile(file.read(), loader, 'exec'), scope)\n"
	"                scope['attach'](script, recording, os.fsdecode(settings))\n"
	"        except Exception as failure:\n"
	"            own.write(b'!' + ' '.join(str(failure).split()).encode(errors='replace'))\n"
	"except OSError:\n"
	"    pass\n";

static void put_variable(struct buf *text, const char *name, const char *value)
{
	buf_printf(text, "%s = b'", name);
	for (; *value; value++)
		buf_printf(text, "\\x%02x", (unsigned char)*value);
	buf_puts(text, "'\n");
}

/* Not the owner of its /proc/PID, which is root once a daemon has changed its user. */
static struct error *read_file_user(pid_t pid, uid_t *user)
{
	auto_buf struct buf status = { 0 };

	TRY(read_file(AT_FDCWD, process_path(pid, "status").text, &status));

	const char *line = strstr(buf_string(&status), "\nUid:");

	return line && sscanf(line, " Uid: %*u %*u %*u %u", user) == 1
		       ? NULL
		       : error_new(ERR_DAMAGED, "its status names no user");
}

/* The lock on it tells the hook that we are alive. */
static struct error *create_script(struct python_target *target)
{
	pid_t pid = target->remote.pid;
	uint64_t number;
	uid_t user = 0;

	TRY(read_file_user(pid, &user));
	if (getrandom(&number, sizeof(number), 0) != sizeof(number))
		return error_os(errno, "getrandom");
	snprintf(target->path, sizeof(target->path), ATTACH_SCRIPT_PREFIX "%016" PRIx64, number);
	/* A container's symbolic link would lead into our own root. */
	target->folder = open(process_path(pid, "root/tmp").text,
			      O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (target->folder >= 0)
		target->script = openat(target->folder, basename(target->path),
					O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (target->script < 0 || flock(target->script, LOCK_EX | LOCK_NB) ||
	    fchown(target->script, user, -1))
		return error_os(errno, "cannot put a script into its /tmp");
	return NULL;
}

static struct error *prepare(struct python_target *target, pid_t pid,
			     const struct annotation_config *config)
{
	auto_buf struct buf loader = { 0 };
	auto_buf struct buf text = { 0 };

	TRY(python_remote_open(&target->remote, pid));
	TRY(create_script(target));
	buf_printf(&loader, "%s/flyrec_loader.py", config->python.directory);
	put_variable(&text, "loader", buf_string(&loader));
	put_variable(&text, "script", target->path);
	put_variable(&text, "settings", config->python.settings);
	buf_printf(&text, "recording = %u\n%s", config->invitation.recording, script);
	TRY(buf_check(&loader));
	TRY(buf_check(&text));
	target->script_size = text.len;
	return write_all(target->script, text.data, text.len);
}

static void close_target(struct python_target *target)
{
	if (target->script >= 0)
		unlinkat(target->folder, basename(target->path), 0);
	fd_leave_scope(&target->script);
	fd_leave_scope(&target->folder);
	python_remote_close(&target->remote);
}

static struct error *add(struct python_targets *targets, pid_t pid,
			 const struct annotation_config *config)
{
	struct python_target target = { .folder = -1, .script = -1 };

	array_for_each(other, &targets->list)
		if (other->remote.pid == pid)
			return NULL;

	struct error *err = prepare(&target, pid, config) ?: array_append(&targets->list, target);

	if (err)
		close_target(&target);
	return error_wrap(err, CANNOT_ATTACH, pid);
}

struct error *python_targets_find(struct python_targets *targets,
				  const struct annotation_config *config,
				  const struct source_context *context)
{
	const struct shared_request *shared = context->shared;
	auto_pid_list struct pid_list pids = { 0 };

	array_for_each(pid, &shared->processes.list)
		TRY(pid_list_add(&pids, process_of_thread(*pid) ?: *pid));
	for (size_t i = 0; i < MIN(pids.list.count, MOST_PROCESSES); i++) {
		pid_t pid = pids.list.items[i];

		if (pid == getpid())
			continue;

		auto_error struct error *err = add(targets, pid, config);

		/* With a command or with -c, the interpreter may well be another process. */
		if (err && !context->workload && !shared->follows_children)
			return take_ptr(&err);
		if (err && !(shared->follows_children && error_errno(err) == ENOEXEC))
			warn_if_failed(context->notifier, take_ptr(&err));
		if (shared->follows_children)
			error_free(process_list_children(pid, &pids));
	}
	if (!targets->list.count && !context->workload)
		return error_new(ERR_UNSUPPORTED, "--python: there is no Python 3.14 to attach to");
	return NULL;
}

struct error *python_targets_attach(struct python_targets *targets)
{
	array_for_each(target, &targets->list)
		TRY(error_wrap(python_remote_request(&target->remote, target->path), CANNOT_ATTACH,
			       target->remote.pid));
	return NULL;
}

void python_targets_report(const struct python_targets *targets, const struct notifier *notifier)
{
	array_for_each(target, &targets->list) {
		char answer[LONGEST_ANSWER + 1] = "";
		bool has_run = pread(target->script, answer, LONGEST_ANSWER,
				     (off_t)target->script_size) > 0;
		const char *failure = strchr(answer, '!');

		if (!has_run)
			notify(notifier, NOTICE_WARNING,
			       "--python: process %d ran no Python code meanwhile: all its threads "
			       "were blocked, or in C code",
			       target->remote.pid);
		else if (failure)
			notify(notifier, NOTICE_WARNING, CANNOT_ATTACH ": %s", target->remote.pid,
			       failure + 1);
		else if (strchr(answer, '+'))
			notify(notifier, NOTICE_WARNING,
			       "--python: %s calls of process %d are missing: it had to build the "
			       "hook first, which takes a few seconds and is needed only once",
			       strchr(answer, '=') ? "the first" : "all", target->remote.pid);
	}
}

struct error *python_targets_release(struct python_targets *targets)
{
	struct error *err = NULL;

	array_for_each(target, &targets->list) {
		err = error_first(err,
				  error_wrap(python_remote_withdraw(&target->remote, target->path),
					     "--python: process %d", target->remote.pid));
		close_target(target);
	}
	free(targets->list.items);
	return err;
}
