// SPDX-License-Identifier: MIT
/*
 * Delays whose cause is known, for the tests of explain. Each argument names one, which is run
 * within a span of that name, by a process called "victim". It needs root and two CPUs.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/compiler.h"

#define DELAY_MS 300
#define STEP_MS 10
#define CHAIN_LENGTH 7
#define POLICY_DEADLINE 6

#define MUST(condition)                     \
	do {                                \
		if (!(condition)) {         \
			perror(#condition); \
			exit(1);            \
		}                           \
	} while (0)

static const char *span;
static int marker;

static void begin(void)
{
	dprintf(marker, "B|%d|%s", getpid(), span);
}

static void end(void)
{
	dprintf(marker, "E|%d", getpid());
}

/* A priority of 0 is a normal task's. */
static void become(const char *name, int cpu, int priority)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	MUST(!prctl(PR_SET_NAME, name));
	MUST(!sched_setscheduler(0, priority ? SCHED_FIFO : SCHED_OTHER,
				 &(struct sched_param){ priority }));
	MUST(!sched_setaffinity(0, sizeof(cpus), &cpus));
}

/* In steps, since a guest's clocks run on while the host holds it up. */
static void spin(clockid_t clock, uint64_t ms)
{
	for (uint64_t step = 0; step < ms / STEP_MS; step++) {
		uint64_t until = clock_read_ns(clock) + STEP_MS * NSEC_PER_MSEC;

		while (clock_read_ns(clock) < until)
			for (volatile int i = 0; i < 10000; i++)
				continue;
	}
}

static void send_byte(int fd)
{
	MUST(write(fd, "x", 1) == 1);
}

static void await_byte(int fd)
{
	char byte;

	MUST(read(fd, &byte, 1) == 1);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t is_ready, hog_may_go, hog_is_going;

static void *hog(void *unused)
{
	become("hog", 1, 50);
	sem_post(&is_ready);
	sem_wait(&hog_may_go);
	sem_post(&hog_is_going);
	spin(CLOCK_MONOTONIC, DELAY_MS);
	return unused;
}

static void *holder(void *unused)
{
	become("holder", 1, 10);
	pthread_mutex_lock(&lock);
	sem_post(&hog_may_go);
	pthread_mutex_unlock(&lock);
	return unused;
}

static pthread_t start_hog(void)
{
	pthread_t thread;

	MUST(!sem_init(&is_ready, 0, 0) && !sem_init(&hog_may_go, 0, 0) &&
	     !sem_init(&hog_is_going, 0, 0));
	MUST(!pthread_create(&thread, NULL, hog, NULL));
	sem_wait(&is_ready);
	return thread;
}

static void inversion(void)
{
	pthread_t threads[] = { start_hog(), 0 };

	become("victim", 1, 80);
	MUST(!pthread_create(&threads[1], NULL, holder, NULL));
	sem_wait(&hog_is_going);
	begin();
	pthread_mutex_lock(&lock);
	end();
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
}

static void preemption(void)
{
	pthread_t thread = start_hog();

	become("victim", 1, 20);
	begin();
	sem_post(&hog_may_go);
	pthread_join(thread, NULL);
	end();
}

/* Each link asks the next through a pipe, from the other CPU, and the last one sleeps. */
static void chain(void)
{
	int link = 0, asked = -1, answer = -1;

	for (; link < CHAIN_LENGTH; link++) {
		int down[2], up[2];
		char name[16];

		MUST(!pipe(down) && !pipe(up));
		if (fork()) {
			await_byte(up[0]);
			if (link) {
				send_byte(answer);
				await_byte(asked);
			} else {
				begin();
			}
			send_byte(down[1]);
			await_byte(up[0]);
			link ? send_byte(answer) : end();
			wait(NULL);
			return;
		}
		asked = down[0];
		answer = up[1];
		snprintf(name, sizeof(name), "link%d", link + 1);
		become(name, link % 2, 0);
	}
	send_byte(answer);
	await_byte(asked);
	usleep(DELAY_MS * 1000);
	send_byte(answer);
}

static void server(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0), fd = socket(AF_INET, SOCK_STREAM, 0);

	MUST(!bind(listener, &address, size) && !listen(listener, 1) &&
	     !getsockname(listener, &address, &size));
	if (!fork()) {
		become("server", 1, 0);
		fd = accept(listener, NULL, NULL);
		await_byte(fd);
		spin(CLOCK_THREAD_CPUTIME_ID, DELAY_MS);
		send_byte(fd);
		await_byte(fd);
		return;
	}
	MUST(!connect(fd, &address, size));
	begin();
	send_byte(fd);
	await_byte(fd);
	end();
	send_byte(fd);
	wait(NULL);
}

static void work(void)
{
	begin();
	spin(CLOCK_THREAD_CPUTIME_ID, DELAY_MS / 5);
	end();
}

static void deadline(void)
{
	const struct {
		uint32_t size, policy;
		uint64_t flags;
		uint32_t nice, priority;
		uint64_t runtime, deadline, period;
	} attributes = { sizeof(attributes), POLICY_DEADLINE, .runtime = 10 * NSEC_PER_MSEC,
			 100 * NSEC_PER_MSEC, 100 * NSEC_PER_MSEC };
	cpu_set_t all;

	memset(&all, 0xff, sizeof(all));
	MUST(!sched_setaffinity(0, sizeof(all), &all) &&
	     !syscall(SYS_sched_setattr, 0, &attributes, 0));
	work();
}

static void stop(void)
{
	pid_t victim = fork();

	if (!victim) {
		begin();
		raise(SIGSTOP);
		end();
		return;
	}
	become("debugger", 1, 0);
	MUST(waitpid(victim, NULL, WUNTRACED) == victim);
	usleep(DELAY_MS * 1000);
	kill(victim, SIGCONT);
	wait(NULL);
}

/* To the block device that $DEVICE names. */
static void disk(void)
{
	static _Alignas(4096) char block[4096];
	const char *device = getenv("DEVICE");
	int fd = device ? open(device, O_WRONLY | O_DIRECT) : -1;

	MUST(fd >= 0);
	begin();
	MUST(write(fd, block, sizeof(block)) == sizeof(block));
	end();
}

/* A scriptlet spins in one of these calls, with preemption or with interrupts off. */
static void masker(void)
{
	become("masker", 1, 0);
	syscall(SYS_getppid);
	usleep(1);
}

static void hog_alone(void)
{
	become("hog", 1, 98);
	spin(CLOCK_MONOTONIC, 2 * DELAY_MS);
}

static const struct {
	const char *name;
	void (*run)(void);
} delays[] = {
	{ "inversion", inversion }, { "preemption", preemption },
	{ "chain", chain },	    { "server", server },
	{ "work", work },	    { "deadline", deadline },
	{ "stop", stop },	    { "disk", disk },
	{ "masker", masker },	    { "hog", hog_alone },
};

int main(int argc, char **argv)
{
	marker = open("/sys/kernel/tracing/trace_marker", O_WRONLY);
	MUST(marker >= 0);
	for (int i = 1; i < argc; i++) {
		size_t which = 0;
		int status;

		while (which < ARRAY_SIZE(delays) && strcmp(delays[which].name, argv[i]))
			which++;
		MUST(which < ARRAY_SIZE(delays));
		span = argv[i];
		if (!fork()) {
			become("victim", 0, 0);
			delays[which].run();
			return 0;
		}
		MUST(wait(&status) > 0 && !status);
	}
	return 0;
}
