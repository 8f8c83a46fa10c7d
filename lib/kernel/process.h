/* SPDX-License-Identifier: MIT */
/*
 * What /proc says of tasks. All ids are those of our own pid namespace, even where /proc was
 * mounted in an outer one, as after `unshare -p`, and so numbers the tasks differently.
 */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "base/buf.h"
#include "base/cpu-set.h"
#include "event/tasks.h"
#include "kernel/tracing.h"

/* The most that kernel.pid_max can be. */
#define PID_LIMIT (4 * 1024 * 1024)

struct pid_list {
	ARRAY(pid_t) list;
};

bool pid_list_has(const struct pid_list *pids, pid_t pid);
must_check struct error *pid_list_add(struct pid_list *pids, pid_t pid);
void pid_list_release(struct pid_list *pids);
#define auto_pid_list __attribute__((cleanup(pid_list_release)))

/* Tracefs speaks only of the ids that tasks have outside all containers. */
bool pids_are_the_kernels(void);

/* False for every task if /proc is an unrelated namespace's, or an outer one's before Linux 5.3. */
bool process_is_in_proc(pid_t pid);
/* A @file in the directory of the task @pid. If the task has ended, no such path exists. */
struct short_text process_path(pid_t pid, const char *file);
/* Our id for the process that a file of /proc calls @number; 0 if it has none. */
pid_t process_from_proc(pid_t number);

must_check struct error *process_list(struct pid_list *pids);
/* Adds the threads of the process that @pid belongs to; none if it has ended. */
must_check struct error *process_list_threads(pid_t pid, struct pid_list *tids);
/* Adds the children of all its threads. It needs CONFIG_PROC_CHILDREN. */
must_check struct error *process_list_children(pid_t pid, struct pid_list *children);
/* Whether @pid is a process, and not one of its later threads. */
bool process_is_leader(pid_t pid);
/* All its threads have; for the id of a later thread, that one has. */
bool process_has_ended(pid_t pid);

/* Of the thread @tid, or with 0 the caller's. If it has gone, returns false and leaves @cpus. */
bool process_read_affinity(pid_t tid, struct cpu_set *cpus);

/* 0 if it has ended. */
pid_t process_parent(pid_t pid);
/* The process that the task @tid belongs to; 0 if it has ended. */
pid_t process_of_thread(pid_t tid);
/* Our id for the thread that is @inner_tid in the pid namespace of @pid; 0 if it has ended. */
pid_t process_find_thread(pid_t pid, pid_t inner_tid);
/* If the task has ended, it returns false and leaves @name as it is. */
bool process_read_thread_name(pid_t pid, pid_t tid, char name[COMM_SIZE]);

/* @name is as events show it, in COMM_SIZE bytes. */
typedef struct error *task_visitor(void *context, pid_t pid, pid_t tid, const char *name);
/* Each thread of the process @pid. One that ends meanwhile is passed over. */
must_check struct error *process_visit_tasks(pid_t pid, task_visitor *visit, void *context);
/* The same for every process of our pid namespace. */
must_check struct error *process_visit_visible_tasks(task_visitor *visit, void *context);
/* The same if our ids are the kernel's; otherwise it visits none. */
must_check struct error *process_visit_all_tasks(task_visitor *visit, void *context);
