// SPDX-License-Identifier: MIT
/*
 * The abrupt end of a recording. Its threads are halted, which leaves the files as a kill would,
 * and the journal is undone as that of a killed recorder. A halted thread may hold any lock, so
 * the work falls to a process that is forked before the halt: the rescuer. It hands each step
 * that could get stuck in its turn to a child of its own.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <tracefs.h>

#include "base/directory.h"
#include "cli/progress.h"
#include "commands/control.h"
#include "format/output-file.h"
#include "kernel/kept-events.h"
#include "kernel/proc-walk.h"
#include "process/halt.h"
#include "process/recorder.h"
#include "process/stall.h"

#define OWN_DESCRIPTORS "/proc/self/fd"
/* A thread that was in a slow write to tracefs pins its instance until that returns. */
#define RESTORE_TRIES 5
#define BRIEF_MS 500
/* The rescuer bounds all its steps; this is in case it cannot. */
#define LONGEST_RESCUE_MS 60000

struct rescue {
	struct recorder *recorder;
	const char *reason;
	pid_t recorder_pid;
	char tracefs[PATH_MAX], journals[PATH_MAX]; /* empty if they do not exist */
	struct buf message;
};

static bool is_within(const char *path, const char *directory)
{
	size_t len = strlen(directory);

	return len && !strncmp(path, directory, len) && (!path[len] || path[len] == '/');
}

static void close_if_tracing(int fd, const char *target, const void *context)
{
	const struct rescue *rescue = context;

	if (is_within(target, rescue->tracefs) || is_within(target, rescue->journals))
		close(fd);
}

/* Whoever is at the other end waits for these. Closing a file could wait for its disk. */
static void close_if_channel(int fd, const char *target, const void *context)
{
	(void)context;
	if (*target != '/' || fd <= STDERR_FILENO)
		close(fd);
}

static uint64_t cpu_time_of(pid_t pid)
{
	clockid_t clock;

	return clock_getcpuclockid(pid, &clock) ? 0 : clock_read_ns(clock);
}

/* Whether @step succeeded. One that stalls, or outlasts @limit_ms unless that is 0, carries on. */
static bool run_apart(bool (*step)(struct rescue *), struct rescue *rescue, int limit_ms)
{
	const int look_ms = 10;
	struct stall stall = { 0 };
	pid_t child = fork();
	int status = 0;

	if (!child)
		_exit(step(rescue) ? EXIT_SUCCESS : EXIT_FAILURE);
	for (int waited = 0; child > 0; waited += look_ms) {
		if (waitpid(child, &status, WNOHANG))
			return !status;
		if ((limit_ms && waited >= limit_ms) ||
		    (waited % STALL_TICK_MS == 0 && stall_tick(&stall, cpu_time_of(child))))
			break;
		usleep(look_ms * 1000);
	}
	return false;
}

static bool has_journal(const struct rescue *rescue)
{
	auto_string_list struct string_list names = { 0 };
	auto_error struct error *err =
		directory_list(AT_FDCWD, JOURNAL_DIRECTORY,
			       strf("%d-*.journal", rescue->recorder_pid).text, &names);

	return names.names.count;
}

static bool restore_machine(struct rescue *rescue)
{
	visit_descriptors(OWN_DESCRIPTORS, close_if_channel, NULL);
	for (int tries = 0; tries < RESTORE_TRIES && has_journal(rescue); tries++) {
		if (tries)
			usleep(BRIEF_MS * 1000);
		undo_killed_runs(NULL);
	}
	return !has_journal(rescue);
}

static bool has_temp_name(const char *path)
{
	size_t len = strlen(path), suffix = strlen(TEMP_SUFFIX);

	return len > suffix && !strcmp(path + len - suffix, TEMP_SUFFIX);
}

/* Its descriptor is locked, so the name cannot have become another recorder's. */
static void remove_if_temp(int fd, const char *target, const void *context)
{
	(void)context;
	if (has_temp_name(target) && fcntl(fd, F_GETFD) == FD_CLOEXEC)
		unlink(target);
}

static bool remove_temp_files(struct rescue *rescue)
{
	const char *output = rescue->recorder->destination->name;

	visit_descriptors(OWN_DESCRIPTORS, close_if_channel, NULL);
	cpu_files_remove(&rescue->recorder->args->cpu_files);
	if (output && !has_temp_name(output))
		visit_descriptors(OWN_DESCRIPTORS, remove_if_temp, NULL);
	return true;
}

static bool tell_user(struct rescue *rescue)
{
	/* Nobody may ever read it. */
	signal(SIGALRM, SIG_DFL);
	sigprocmask(SIG_SETMASK, &(sigset_t){ 0 }, NULL);
	alarm(1);
	if (rescue->recorder->is_progress_shown && progress_is_welcome())
		progress_clear();
	print_message(buf_string(&rescue->message));
	return true;
}

static void describe_output(const struct recorder *r, struct buf *out)
{
	const struct destination *destination = r->destination;
	enum recording_state state = recording_status(r->recording)->state;
	const char *name = destination->name;

	if (state == RECORDING_SETTING_UP)
		buf_puts(out, "nothing was recorded");
	else if (!name)
		buf_puts(out, "the last events may not have been printed");
	else if (destination->is_elsewhere || r->args->agents)
		buf_puts(out, "a file that was on its way between machines is marked as cut");
	else if (state == RECORDING_SAVED)
		buf_printf(out, destination->flight ? "every save is complete" : "%s is complete",
			   name);
	else if (destination->flight)
		buf_puts(out, "a save that was not finished is dropped");
	else if (destination->is_spooled)
		buf_printf(
			out,
			"the events are in spool files, and 'flyrec restore %s' puts them together",
			name);
	else
		buf_printf(out, "%s is valid, but may lack the last events", name);
}

static struct short_text find_newest_kept(void)
{
	auto_string_list struct string_list paths = { 0 };

	error_free(kept_events_list(&paths));
	return strf("%s", paths.names.count ? paths.names.items[paths.names.count - 1] : "");
}

static void clean_up(struct rescue *rescue)
{
	struct recorder *r = rescue->recorder;
	struct short_text kept_before = find_newest_kept();
	/* With no journal on disk, the next command works from its copy in the kernel. */
	bool is_restored = !eaccess(JOURNAL_DIRECTORY, W_OK) &&
			   (!has_journal(rescue) || run_apart(restore_machine, rescue, 0));

	run_apart(remove_temp_files, rescue, BRIEF_MS);
	daemon_release(&r->daemon);
	buf_puts(&rescue->message, ": ");
	describe_output(r, &rescue->message);
	if (strcmp(find_newest_kept().text, kept_before.text))
		buf_puts(&rescue->message,
			 "; 'flyrec extract -a' saves the events that were not read");
	buf_puts(&rescue->message,
		 is_restored ? "; the machine is restored"
			     : "; the machine may not be restored: see 'flyrec stat'");
}

static void rescue_recording(struct rescue *rescue)
{
	struct recorder *r = rescue->recorder;
	const struct recording_status *status = recording_status(r->recording);
	struct workload *command = recording_command(r->recording);

	buf_printf(&rescue->message, "%s, so flyrec ends at once", rescue->reason);
	if (status->state != RECORDING_CLOSED)
		clean_up(rescue);
	if (status->ends_command || clock_now_ns() >= status->deadline)
		workload_end(command);
	if (status->has_started && command->pid && !process_has_ended(command->pid))
		buf_printf(&rescue->message, "; %s (pid %d) is still running", command->name,
			   command->pid);
	run_apart(tell_user, rescue, BRIEF_MS);
	recording_abandon(r->recording, buf_string(&rescue->message));
}

static void find_directory(const char *path, char found[PATH_MAX])
{
	if (!path || !realpath(path, found))
		*found = '\0';
}

/* Each side closes its half of @channel to tell the other that its part is done. */
static void await_peer(int channel)
{
	TEMP_FAILURE_RETRY(poll(&(struct pollfd){ channel, POLLIN }, 1, LONGEST_RESCUE_MS));
}

void recorder_exit_at_once(struct recorder *r, const char *reason)
{
	struct rescue rescue = { r, reason, getpid() };
	int channel[2];

	find_directory(tracefs_tracing_dir(), rescue.tracefs);
	find_directory(JOURNAL_DIRECTORY, rescue.journals);

	pid_t rescuer = socketpair(AF_UNIX, SOCK_STREAM, 0, channel) ? -1 : fork();

	if (!rescuer) {
		close(channel[0]);
		signal(SIGCHLD, SIG_DFL);
		visit_descriptors(OWN_DESCRIPTORS, close_if_tracing, &rescue);
		await_peer(channel[1]);
		rescue_recording(&rescue);
		shutdown(channel[1], SHUT_WR);
		_exit(EXIT_SUCCESS);
	}
	halt_other_threads();
	visit_descriptors(OWN_DESCRIPTORS, close_if_tracing, &rescue);
	/* With no rescuer, this is a kill, which the next command cleans up after. */
	if (rescuer > 0) {
		close(channel[1]);
		shutdown(channel[0], SHUT_WR);
		await_peer(channel[0]);
	}
	visit_descriptors(OWN_DESCRIPTORS, close_if_channel, NULL);
	_exit(EXIT_FAILURE);
}
