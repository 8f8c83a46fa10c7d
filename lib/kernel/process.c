#include "kernel/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/folder.h"
#include "base/io.h"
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

/* The last number after @key, which starts with a newline, in a task's status; or 0. */
static pid_t status_number(pid_t pid, pid_t tid, const char *key)
{
	auto_buf struct buf text = { 0 };
	auto_error struct error *err =
		read_file(AT_FDCWD, short_path("/proc/%d/task/%d/status", pid, tid).text, &text);
	char *at = err ? NULL : strstr(buf_string(&text), key);
	pid_t number = 0;

	for (at = at ? at + strlen(key) : ""; *at == '\t';)
		number = (pid_t)strtol(at + 1, &at, 10);
	return number;
}

pid_t process_parent(pid_t pid)
{
	auto_buf struct buf line = { 0 };
	auto_error struct error *err =
		read_file(AT_FDCWD, short_path("/proc/%d/stat", pid).text, &line);
	/* "PID (NAME) STATE PARENT", where the name may hold anything. */
	const char *name_end = err ? NULL : strrchr(buf_string(&line), ')');

	if (!name_end || strlen(name_end) < strlen(") S 1"))
		return 0;
	return strtol(name_end + strlen(") S "), NULL, 10);
}

pid_t process_find_thread(pid_t pid, pid_t inner_tid)
{
	auto_pid_list struct pid_list tids = { 0 };

	error_free(process_list_threads(pid, &tids));
	/* It is most likely among the newest. */
	for (size_t i = tids.list.count; i--;)
		if (status_number(pid, tids.list.items[i], "\nNSpid:") == inner_tid)
			return tids.list.items[i];
	return 0;
}

bool process_read_thread_name(pid_t pid, pid_t tid, char name[TASK_NAME_SIZE])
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
		if (process_read_thread_name(pid, *tid, name))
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
