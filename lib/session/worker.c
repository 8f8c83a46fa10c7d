#include "session/worker.h"

#include <errno.h>
#include <signal.h>

static void *run(void *argument)
{
	struct worker *worker = argument;

	/* Some kernels' task_rename does not say whose name changed, so it must be our own. */
	pthread_setname_np(pthread_self(), worker->name);
	worker->tid = gettid();
	sem_post(&worker->ready);
	TEMP_FAILURE_RETRY(sem_wait(&worker->go));
	if (worker->started)
		worker->work(worker);
	return NULL;
}

struct error *worker_create(struct worker *worker, const char *name,
			    void (*work)(struct worker *worker))
{
	sigset_t all, before;

	*worker = (struct worker){ .name = name, .work = work };
	sem_init(&worker->ready, 0, 0);
	sem_init(&worker->go, 0, 0);
	sigfillset(&all);
	sigdelset(&all, WORKER_HALT_SIGNAL);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int errnum = pthread_create(&worker->thread, NULL, run, worker);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (errnum)
		return error_advise(error_os(errnum, "cannot start a thread"),
				    "see the limits on memory and on processes");
	TEMP_FAILURE_RETRY(sem_wait(&worker->ready));
	return NULL;
}

void worker_start(struct worker *worker)
{
	worker->started = true;
	sem_post(&worker->go);
}

void worker_join(struct worker *worker)
{
	if (!worker->tid)
		return;
	if (!worker->started)
		sem_post(&worker->go);
	pthread_join(worker->thread, NULL);
	worker->tid = 0;
}
