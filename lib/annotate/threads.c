// SPDX-License-Identifier: MIT
/* Gives each thread a producer, through its exit and the process's forks. */
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <flyrec/annotate.h>

#include "annotate/producer.h"
#include "annotate/segment.h"

/* Not from malloc(), which an application may want to annotate. Untouched pages cost nothing. */
struct producer_memory {
	struct producer producer;
	struct label_slot slots[1 << LABEL_SLOT_BITS];
};

static const uint32_t before_first_call = 1;

__thread struct producer *annotate_self STATIC_TLS;
__thread const volatile uint32_t *flyrec_annotate_switch STATIC_TLS = &before_first_call;

static struct segment_header never_on;
static struct producer ringless = { &never_on };

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t exit_key;
static bool is_set_up;
static struct own_segment segment;
static struct producer *producers;

static void become(struct producer *producer)
{
	annotate_self = producer;
	flyrec_annotate_switch = producer ? (const volatile uint32_t *)&producer->header->recording
					  : &before_first_call;
}

static void take_lock(void)
{
	pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
	pthread_mutex_unlock(&lock);
}

static void end_thread(void *value)
{
	struct producer *producer = value;

	become(&ringless);
	take_lock();
	producer->is_taken = false;
	drop_lock();
	/* A later destructor that annotates starts anew, and this one runs again. */
	become(NULL);
}

static void forget_parent(void)
{
	int saved_errno = errno;

	become(NULL);
	pthread_setspecific(exit_key, NULL);
	annotate_leave_segment(&segment);
	while (producers) {
		struct producer *producer = producers;

		producers = producer->next;
		munmap(producer->ring, RING_STRIDE);
		munmap(producer, sizeof(struct producer_memory));
	}
	drop_lock();
	errno = saved_errno;
}

static void set_up(void)
{
	is_set_up = !pthread_key_create(&exit_key, end_thread) &&
		    !pthread_atfork(take_lock, drop_lock, forget_parent);
}

static struct producer *find_or_make(void)
{
	for (struct producer *producer = producers; producer; producer = producer->next)
		if (!producer->is_taken && producer->header == segment.header)
			return producer;

	struct producer_memory *memory = mmap(NULL, sizeof(*memory), PROT_READ | PROT_WRITE,
					      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return NULL;

	struct ring *ring = annotate_add_ring(&segment);

	if (!ring) {
		munmap(memory, sizeof(*memory));
		return NULL;
	}
	memory->producer = (struct producer){ segment.header, ring, .slots = memory->slots,
					      .next = producers };
	return producers = &memory->producer;
}

struct producer *annotate_begin_thread(void)
{
	struct producer *producer = NULL;
	int saved_errno = errno, cancel_state;

	/* For a signal handler, meanwhile. */
	become(&ringless);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_once(&once, set_up);
	take_lock();
	if (is_set_up && (producer = find_or_make()))
		producer->is_taken = true;
	drop_lock();
	if (producer) {
		producer->joined = producer->ready_for = 0;
		producer->is_busy = false;
		producer->name[0] = '\0';
		producer->tid = gettid();
		prctl(PR_GET_NAME, producer->task_name);
		pthread_setspecific(exit_key, producer);
		become(producer);
	}
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
	return annotate_self;
}
