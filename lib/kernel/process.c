#include "kernel/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/folder.h"
#include "kernel/tracing.h"

/* The kernel gives its first pid namespace this fixed inode number. */
#define FIRST_PID_NAMESPACE 0xeffffffcU

bool pid_list_has(const struct pid_list *pids, pid_t pid)
{
	array_for_each(item, &pids->list)
		if (*item == pid)
			return true;
	return false;
}

struct error *pid_list_add(struct pid_list *pids, pid_t pid)
{
	pid_t *last = array_push(&pids->list);

	if (!last)
		return error_nomem();
	*last = pid;
	return NULL;
}

void pid_list_release(struct pid_list *pids)
{
	free(pids->list.items);
	*pids = (struct pid_list){ 0 };
}

bool pids_are_the_kernels(void)
{
	struct stat status;

	return stat("/proc/self/ns/pid", &status) || status.st_ino == FIRST_PID_NAMESPACE;
}

static struct error *list_numbers(const char *path, struct pid_list *pids)
{
	auto_folder struct folder folder = { 0 };

	TRY(folder_list(AT_FDCWD, path, "[1-9]*", &folder));
	array_for_each(name, &folder.names)
		TRY(pid_list_add(pids, strtol(*name, NULL, 10)));
	return NULL;
}

struct error *process_list(struct pid_list *pids)
{
	return list_numbers("/proc", pids);
}

struct error *process_list_threads(pid_t pid, struct pid_list *tids)
{
	struct error *err = list_numbers(short_path("/proc/%d/task", pid).text, tids);

	if (!err || error_errno(err) == ENOMEM)
		return err;
	error_free(err);
	return NULL;
}

bool process_is_leader(pid_t pid)
{
	return !tgkill(pid, pid, 0) || errno != ESRCH;
}

bool process_has_ended(pid_t pid)
{
	/* A zombie still takes signals. There is no pidfd of a later thread, which leaves none. */
	auto_close int fd = (int)syscall(SYS_pidfd_open, pid, 0);

	if (fd < 0)
		return kill(pid, 0) && errno == ESRCH;
	return poll(&(struct pollfd){ fd, POLLIN }, 1, 0) == 1;
}

/* False if the task has ended. */
static bool task_read_name(pid_t pid, pid_t tid, char name[TASK_NAME_SIZE])
{
	auto_close int fd =
		open(short_path("/proc/%d/task/%d/comm", pid, tid).text, O_RDONLY | O_CLOEXEC);
	ssize_t len = fd < 0 ? -1 : read(fd, name, TASK_NAME_SIZE);

	if (len <= 0)
		return false;
	/* This drops the newline, or cuts the longer name that /proc has for a kernel thread. */
	name[len - 1] = '\0';

	/* /proc adds the queue that a worker last served: "kworker/0:1-events". */
	char *worker = strncmp(name, "kworker/", strlen("kworker/")) ? NULL : strchr(name, ':');

	if (worker)
		worker[strcspn(worker, "-+")] = '\0';
	return true;
}

struct error *process_visit_tasks(pid_t pid, task_visitor *visit, void *context)
{
	auto_pid_list struct pid_list tids = { 0 };
	char name[TASK_NAME_SIZE];

	TRY(process_list_threads(pid, &tids));
	array_for_each(tid, &tids.list)
		if (task_read_name(pid, *tid, name))
			TRY(visit(context, pid, *tid, name));
	return NULL;
}

struct error *process_visit_all_tasks(task_visitor *visit, void *context)
{
	auto_pid_list struct pid_list pids = { 0 };

	if (!pids_are_the_kernels())
		return NULL;
	TRY(process_list(&pids));
	array_for_each(pid, &pids.list)
		TRY(process_visit_tasks(*pid, visit, context));
	return NULL;
}
