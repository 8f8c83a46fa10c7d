#include "session/waiter.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "base/clock.h"

static struct error *add_poll(struct waiter *waiter, struct pollfd watch)
{
	struct pollfd *last = array_push(&waiter->polls);

	if (!last)
		return error_nomem();
	*last = watch;
	return NULL;
}

/* The caller's, the alarm, and then the sources'. */
static struct error *list_polls(struct waiter *waiter, const struct pollfd *polls, size_t count,
				int alarm_fd)
{
	waiter->polls.count = 0;
	for (size_t i = 0; i < count; i++)
		TRY(add_poll(waiter, polls[i]));
	TRY(add_poll(waiter, (struct pollfd){ alarm_fd, POLLIN }));
	for (size_t i = 0; i < waiter->source_count && !waiter->ignores_cue_fds; i++)
		array_for_each(fd, &waiter->sources[i]->cue_fds)
			TRY(add_poll(waiter, (struct pollfd){ *fd, POLLIN }));
	return NULL;
}

/* 0 if no source needs one. */
static uint64_t look_period(const struct waiter *waiter)
{
	uint64_t shortest = 0;

	for (size_t i = 0; i < waiter->source_count; i++) {
		uint64_t period = waiter->sources[i]->cue_period_ns;

		if (period && (!shortest || period < shortest))
			shortest = period;
	}
	return shortest;
}

static struct error *look_out(struct waiter *waiter, bool is_readable, uint64_t now)
{
	struct cues *cues = &waiter->cues;
	size_t known = cues->list.count;

	for (size_t i = 0; i < waiter->source_count; i++) {
		struct source *source = waiter->sources[i];

		if (source->ops->look_out)
			TRY(source->ops->look_out(source, is_readable, cues));
	}
	while (known < cues->list.count)
		cues->list.items[known++].not_before = waiter->last_look;
	waiter->last_look = now;
	return NULL;
}

/* A look that finds nothing stays in this loop: it may be all that a recorder does for days. */
static struct error *sleep_until(struct waiter *waiter, uint64_t deadline)
{
	uint64_t period = look_period(waiter), now;
	int ready;

	do {
		uint64_t until = period ? MIN(deadline, waiter->next_look) : deadline;
		struct timespec timeout = clock_time_until(until);

		ready = ppoll(waiter->polls.items, waiter->polls.count, &timeout, NULL);
		if (ready < 0 && errno != EINTR)
			return error_os(errno, "poll");
		now = clock_now_ns();
		if (period && now >= waiter->next_look) {
			waiter->next_look = now + period;
			TRY(look_out(waiter, false, now));
		}
	} while (!ready && !waiter->cues.list.count && now < deadline);
	return NULL;
}

struct error *waiter_wait(struct waiter *waiter, struct pollfd *polls, size_t count, int alarm_fd,
			  uint64_t deadline)
{
	eventfd_t alarms;

	waiter->cues.list.count = 0;
	TRY(list_polls(waiter, polls, count, alarm_fd));
	TRY(sleep_until(waiter, deadline));

	const struct pollfd *all = waiter->polls.items;

	for (size_t i = 0; i < count; i++)
		polls[i].revents = all[i].revents;
	if (all[count].revents)
		eventfd_read(alarm_fd, &alarms);
	for (size_t i = count + 1; i < waiter->polls.count; i++)
		waiter->cue_is_readable |= all[i].revents;
	return NULL;
}

/* Events in order of time, whatever their CPUs; then the states, which may end the recording. */
static int compare_cues(const void *left, const void *right)
{
	const struct cue *a = left, *b = right;

	if (a->kind != b->kind)
		return a->kind < b->kind ? -1 : 1;
	return (a->ts > b->ts) - (a->ts < b->ts);
}

struct error *waiter_take_cues(struct waiter *waiter, bool asks_all)
{
	struct cues *cues = &waiter->cues;
	bool is_readable = (waiter->cue_is_readable || asks_all) && !waiter->ignores_cue_fds;

	waiter->cue_is_readable = false;
	if (is_readable)
		TRY(look_out(waiter, true, clock_now_ns()));
	if (cues->list.count)
		qsort(cues->list.items, cues->list.count, sizeof(struct cue), compare_cues);
	return NULL;
}

void waiter_release(struct waiter *waiter)
{
	free(waiter->polls.items);
	free(waiter->cues.list.items);
}
