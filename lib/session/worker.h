/*
 * A thread that is made during setup, so that sources can leave it out of the trace, and that
 * does its work only once it is told to.
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

#include "base/error.h"

/* With a handler that never returns, a program can halt its workers wherever they are. */
#define WORKER_HALT_SIGNAL SIGVTALRM

/* All zeroes is one that was never made. */
struct worker {
	pid_t tid;
	const char *name;
	pthread_t thread;
	void (*work)(struct worker *worker);
	sem_t ready;
	sem_t go;
	bool started;
};

/* @name is at most 15 bytes. The thread takes no signal but WORKER_HALT_SIGNAL. */
must_check struct error *worker_create(struct worker *worker, const char *name,
				       void (*work)(struct worker *worker));
void worker_start(struct worker *worker);
/* Waits for the work to end. One that was not started ends without doing it. */
void worker_join(struct worker *worker);
