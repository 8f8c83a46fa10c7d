// SPDX-License-Identifier: MIT
#include "kernel/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/directory.h"
#include "base/io.h"
#include "base/words.h"

/* The kernel gives its first pid namespace this fixed inode number. */
#define FIRST_PID_NAMESPACE 0xeffffffcU
/* The kernel nests at most 32 pid namespaces below the first. */
#define MOST_PID_LEVELS 33

struct id_row {
	pid_t ids[MOST_PID_LEVELS]; /* zeroes after the last */
	size_t count;
};

bool pid_list_has(const struct pid_list *pids, pid_t pid)
{
	array_for_each(item, &pids->list)
		if (*item == pid)
			return true;
	return false;
}

struct error *pid_list_add(struct pid_list *pids, pid_t pid)
{
	return array_append(&pids->list, pid);
}

void pid_list_release(struct pid_list *pids)
{
	free(pids->list.items);
	*pids = (struct pid_list){ 0 };
}

bool pids_are_the_kernels(void)
{
	struct stat status;

	/* The kernel has no pid namespaces, or /proc is an unrelated one's and cannot tell. */
	if (stat("/proc/self/ns/pid", &status))
		return !access("/proc/self/status", F_OK);
	return status.st_ino == FIRST_PID_NAMESPACE;
}

static struct error *list_numbers(const char *path, struct pid_list *pids)
{
	auto_string_list struct string_list directory = { 0 };

	TRY(directory_list(AT_FDCWD, path, "[1-9]*", &directory));
	array_for_each(name, &directory.names)
		TRY(pid_list_add(pids, strtol(*name, NULL, 10)));
	return NULL;
}

/* Leaves @numbers as they are if the task has ended. */
static struct error *list_tasks(pid_t number, struct pid_list *numbers)
{
	struct error *err = list_numbers(strf("/proc/%d/task", number).text, numbers);

	if (!err || error_errno(err) == ENOMEM)
		return err;
	error_free(err);
	return NULL;
}

/* The numbers after @key, which starts with a newline, in the file @path. */
static struct id_row read_ids(const char *path, const char *key)
{
	auto_buf struct buf text = { 0 };
	auto_error struct error *err = read_file(AT_FDCWD, path, &text);
	char *at = err ? NULL : strstr(buf_string(&text), key);
	struct id_row row = { 0 };

	for (at = at ? at + strlen(key) : ""; *at == '\t' && row.count < ARRAY_SIZE(row.ids);)
		row.ids[row.count++] = (pid_t)strtol(at + 1, &at, 10);
	return row;
}

/* A task's ids, from the namespace of /proc down to its own. */
static struct id_row read_task_ids(pid_t number)
{
	return read_ids(strf("/proc/%d/status", number).text, "\nNSpid:");
}

/* The place of our namespace in those rows: 1 if /proc is ours, and 0 if we are not in it. */
static size_t proc_level(void)
{
	return pids_are_the_kernels() ? 1 : read_ids("/proc/self/status", "\nNSpid:").count;
}

/* For a task that is known to be in our namespace, or below it. */
static pid_t our_id(size_t level, pid_t number)
{
	if (level <= 1)
		return level ? number : 0;
	return read_task_ids(number).ids[level - 1];
}

/* A pidfd tells the number of its process in whichever /proc it is looked at. */
static pid_t number_of_process(pid_t pid)
{
	auto_close int fd = (int)syscall(SYS_pidfd_open, pid, 0);

	if (fd < 0)
		return 0;

	struct id_row row = read_ids(strf("/proc/self/fdinfo/%d", fd).text, "\nPid:");

	return MAX(row.ids[0], 0);
}

static pid_t our_process_id(size_t level, pid_t number)
{
	pid_t pid = our_id(level, number);

	/* A namespace beside ours has the same ids for other tasks. */
	return level == 1 || (pid && number_of_process(pid) == number) ? pid : 0;
}

static pid_t number_of_thread(size_t level, pid_t pid, pid_t tid)
{
	auto_pid_list struct pid_list numbers = { 0 };

	error_free(list_tasks(number_of_process(pid), &numbers));
	array_for_each(number, &numbers.list)
		if (our_id(level, *number) == tid)
			return *number;
	return 0;
}

/* The number of the task @tid in /proc, or 0. */
static pid_t number_of(size_t level, pid_t tid)
{
	auto_pid_list struct pid_list pids = { 0 };

	if (level <= 1 || tid <= 0)
		return level && tid > 0 ? tid : 0;
	if (process_is_leader(tid))
		return number_of_process(tid);
	if (kill(tid, 0) && errno == ESRCH)
		return 0;
	error_free(process_list(&pids));
	array_for_each(pid, &pids.list)
		if (!tgkill(*pid, tid, 0) || errno != ESRCH)
			return number_of_thread(level, *pid, tid);
	return 0;
}

bool process_is_in_proc(pid_t pid)
{
	return number_of(proc_level(), pid);
}

struct short_text process_path(pid_t pid, const char *file)
{
	return strf("/proc/%d/%s", number_of(proc_level(), pid), file);
}

pid_t process_from_proc(pid_t number)
{
	return our_process_id(proc_level(), number);
}

static struct error *add_our_ids(size_t level, const struct pid_list *numbers,
				 pid_t (*translate)(size_t level, pid_t number),
				 struct pid_list *pids)
{
	array_for_each(number, &numbers->list) {
		pid_t pid = translate(level, *number);

		if (pid)
			TRY(pid_list_add(pids, pid));
	}
	return NULL;
}

struct error *process_list(struct pid_list *pids)
{
	auto_pid_list struct pid_list numbers = { 0 };

	TRY(list_numbers("/proc", &numbers));
	return add_our_ids(proc_level(), &numbers, our_process_id, pids);
}

struct error *process_list_threads(pid_t pid, struct pid_list *tids)
{
	auto_pid_list struct pid_list numbers = { 0 };
	size_t level = proc_level();

	TRY(list_tasks(number_of(level, pid), &numbers));
	return add_our_ids(level, &numbers, our_id, tids);
}

struct error *process_list_children(pid_t pid, struct pid_list *children)
{
	auto_pid_list struct pid_list threads = { 0 };
	auto_pid_list struct pid_list numbers = { 0 };
	auto_buf struct buf text = { 0 };
	size_t level = proc_level();
	pid_t process = number_of(level, pid);

	TRY(list_tasks(process, &threads));
	/* A thread may have ended. Each number has a space after it. */
	array_for_each(thread, &threads.list)
		error_free(read_file(
			AT_FDCWD, strf("/proc/%d/task/%d/children", process, *thread).text, &text));

	const char *at = buf_string(&text);
	char *end;

	TRY(buf_check(&text));
	for (pid_t child; (child = (pid_t)strtol(at, &end, 10)) > 0; at = end)
		TRY(pid_list_add(&numbers, child));
	return add_our_ids(level, &numbers, our_id, children);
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

bool process_read_affinity(pid_t tid, struct cpu_set *cpus)
{
	cpu_set_t masks[MAX_CPUS / CPU_SETSIZE];

	if (sched_getaffinity(tid, sizeof(masks), masks))
		return false;
	*cpus = (struct cpu_set){ 0 };
	for (uint32_t cpu = 0, left = CPU_COUNT_S(sizeof(masks), masks); left; cpu++) {
		if (CPU_ISSET_S(cpu, sizeof(masks), masks)) {
			cpu_set_add(cpus, cpu);
			left--;
		}
	}
	return true;
}

pid_t process_parent(pid_t pid)
{
	auto_buf struct buf line = { 0 };
	auto_error struct error *err = read_file(AT_FDCWD, process_path(pid, "stat").text, &line);
	/* "PID (NAME) STATE PARENT", where the name may hold anything. */
	const char *name_end = err ? NULL : strrchr(buf_string(&line), ')');

	if (!name_end || strlen(name_end) < strlen(") S 1"))
		return 0;
	return process_from_proc((pid_t)strtol(name_end + strlen(") S "), NULL, 10));
}

pid_t process_of_thread(pid_t tid)
{
	struct id_row row = read_ids(process_path(tid, "status").text, "\nTgid:");

	return row.count ? process_from_proc(row.ids[0]) : 0;
}

pid_t process_find_thread(pid_t pid, pid_t inner_tid)
{
	auto_pid_list struct pid_list numbers = { 0 };
	size_t level = proc_level();

	error_free(list_tasks(number_of(level, pid), &numbers));
	/* It is most likely among the newest. */
	for (size_t i = numbers.list.count; i--;) {
		struct id_row row = read_task_ids(numbers.list.items[i]);

		if (row.count && row.ids[row.count - 1] == inner_tid)
			return row.ids[level - 1];
	}
	return 0;
}

/* By the numbers of /proc. */
static bool read_name(pid_t process, pid_t thread, char name[COMM_SIZE])
{
	auto_close int fd =
		open(strf("/proc/%d/task/%d/comm", process, thread).text, O_RDONLY | O_CLOEXEC);
	ssize_t len = fd < 0 ? -1 : read(fd, name, COMM_SIZE);

	if (len <= 0)
		return false;
	/* This drops the newline, or cuts the longer name that /proc has for a kernel thread. */
	name[len - 1] = '\0';

	/* /proc adds the queue that a worker last served: "kworker/0:1-events". */
	char *worker = !has_prefix(name, "kworker/") ? NULL : strchr(name, ':');

	if (worker)
		worker[strcspn(worker, "-+")] = '\0';
	return true;
}

bool process_read_thread_name(pid_t pid, pid_t tid, char name[COMM_SIZE])
{
	size_t level = proc_level();
	pid_t process = number_of(level, pid);

	if (pid == tid)
		return read_name(process, process, name);
	return read_name(process, level == 1 ? tid : number_of_thread(level, pid, tid), name);
}

static struct error *visit_tasks(size_t level, pid_t pid, task_visitor *visit, void *context)
{
	auto_pid_list struct pid_list numbers = { 0 };
	pid_t process = number_of(level, pid);
	char name[COMM_SIZE];

	TRY(list_tasks(process, &numbers));
	array_for_each(number, &numbers.list) {
		pid_t tid = our_id(level, *number);

		if (tid && read_name(process, *number, name))
			TRY(visit(context, pid, tid, name));
	}
	return NULL;
}

struct error *process_visit_tasks(pid_t pid, task_visitor *visit, void *context)
{
	return visit_tasks(proc_level(), pid, visit, context);
}

struct error *process_visit_visible_tasks(task_visitor *visit, void *context)
{
	auto_pid_list struct pid_list pids = { 0 };
	size_t level = proc_level();

	TRY(process_list(&pids));
	array_for_each(pid, &pids.list)
		TRY(visit_tasks(level, *pid, visit, context));
	return NULL;
}

struct error *process_visit_all_tasks(task_visitor *visit, void *context)
{
	return pids_are_the_kernels() ? process_visit_visible_tasks(visit, context) : NULL;
}
