/* What /proc says of tasks. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "base/buf.h"

#define TASK_NAME_SIZE 16

struct pid_list {
	ARRAY(pid_t) list;
};

bool pid_list_has(const struct pid_list *pids, pid_t pid);
must_check struct error *pid_list_add(struct pid_list *pids, pid_t pid);
void pid_list_release(struct pid_list *pids);
#define auto_pid_list __attribute__((cleanup(pid_list_release)))

/* Tracefs speaks only of the ids that tasks have outside all containers. */
bool pids_are_the_kernels(void);

must_check struct error *process_list(struct pid_list *pids);
/* Adds the threads of the process that @pid belongs to; none if it has ended. */
must_check struct error *process_list_threads(pid_t pid, struct pid_list *tids);
/* Whether @pid is a process, and not one of its later threads. */
bool process_is_leader(pid_t pid);
/* All its threads have; for the id of a later thread, that one has. */
bool process_has_ended(pid_t pid);
/* As events show it. False if the task has ended. */
bool task_read_name(pid_t pid, pid_t tid, char name[TASK_NAME_SIZE]);
