// SPDX-License-Identifier: MIT
#include "session/housekeeping.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>

#include "base/io.h"
#include "kernel/process.h"

#define CPU_DIRECTORY "/sys/devices/system/cpu/"

struct affinity {
	cpu_set_t masks[MAX_CPUS / CPU_SETSIZE];
};

#define AFFINITY_SIZE sizeof(struct affinity)

/* Moves to the CPUs of @wanted that are not in @avoided. Fails if none of those can be used. */
static bool move_to(const struct cpu_set *wanted, const struct cpu_set *avoided)
{
	struct affinity affinity = { 0 };

	for (uint32_t cpu = 0; cpu < MAX_CPUS; cpu++)
		if (cpu_set_has(wanted, cpu) && !cpu_set_has(avoided, cpu))
			CPU_SET_S(cpu, AFFINITY_SIZE, affinity.masks);
	return !sched_setaffinity(0, AFFINITY_SIZE, affinity.masks);
}

/* A kernel without the feature has no such file, or one that says "(null)". */
static void add_listed(struct cpu_set *cpus, const char *path)
{
	auto_buf struct buf list = { 0 };
	auto_error struct error *err = read_file(AT_FDCWD, path, &list);

	if (!err)
		error_free(cpu_set_parse(cpus, buf_string(&list)));
}

static void avoid_isolated_cpus(const struct notifier *notifier)
{
	struct cpu_set isolated = { 0 }, allowed = { 0 }, online = { 0 };

	add_listed(&isolated, CPU_DIRECTORY "isolated");
	add_listed(&isolated, CPU_DIRECTORY "nohz_full");
	if (!cpu_set_count(&isolated))
		return;
	process_read_affinity(0, &allowed);
	add_listed(&online, CPU_DIRECTORY "online");
	/* `taskset -c ISOLATED flyrec record COMMAND` is meant for the command. */
	if (!move_to(&allowed, &isolated) && !move_to(&online, &isolated))
		notify(notifier, NOTICE_WARNING,
		       "only isolated CPUs are open to the recorder, so it runs on those");
}

static struct error *move_to_chosen(const struct cpu_set *chosen)
{
	struct cpu_set none = { 0 }, granted = { 0 };

	if (move_to(chosen, &none))
		process_read_affinity(0, &granted);
	for (uint32_t cpu = 0; cpu < MAX_CPUS; cpu++)
		if (cpu_set_has(chosen, cpu) && !cpu_set_has(&granted, cpu))
			return error_new(
				ERR_USAGE,
				"--housekeeping: CPU %u is absent, offline or outside our cpuset",
				cpu);
	return NULL;
}

static struct error *raise_priority(uint32_t priority)
{
	if (priority) {
		struct sched_param param = { .sched_priority = (int)priority };
		int errnum = pthread_setschedparam(pthread_self(), SCHED_FIFO, &param);

		return errnum ? error_os(errnum, "-r: cannot run at real-time priority %u",
					 priority)
			      : NULL;
	}
	/*
	 * The readers have the same work to do at any priority, but among hundreds of busy tasks
	 * they would do it too late. This may be refused, and a `nice` of the user's stands.
	 */
	if (!getpriority(PRIO_PROCESS, 0))
		setpriority(PRIO_PROCESS, 0, MOST_URGENT_NICE);
	return NULL;
}

struct error *housekeeping_enter(const struct housekeeping *housekeeping,
				 const struct notifier *notifier)
{
	if (cpu_set_count(&housekeeping->cpus))
		TRY(move_to_chosen(&housekeeping->cpus));
	else
		avoid_isolated_cpus(notifier);
	return raise_priority(housekeeping->priority);
}

void housekeeping_give_way(void)
{
	pthread_setschedparam(pthread_self(), SCHED_OTHER, &(struct sched_param){ 0 });
	/* On Linux, this is the calling thread's alone. */
	if (getpriority(PRIO_PROCESS, 0) < 0)
		setpriority(PRIO_PROCESS, 0, 0);
}

uint32_t housekeeping_cpu_count(void)
{
	struct cpu_set allowed = { 0 };

	process_read_affinity(0, &allowed);
	return MAX(cpu_set_count(&allowed), 1);
}

/* `ulimit -n` lowers the hard limit too, which takes CAP_SYS_RESOURCE to raise. */
void raise_descriptor_limit(void)
{
	/* The most that a kernel grants by default: fs.nr_open. */
	const struct rlimit ample = { MiB, MiB };
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	if (limit.rlim_max < ample.rlim_max && !setrlimit(RLIMIT_NOFILE, &ample))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}
