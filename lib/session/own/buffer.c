#include "session/own/buffer.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "format/page-encode.h"

#define FULL_PERIOD (100 * NSEC_PER_MSEC)
#define LEAST_PAGES 2
#define WORD_SIZE sizeof(uint32_t)

struct page_state {
	uint32_t used; /* with its header */
	uint32_t events;
	uint64_t lost; /* before it */
};

struct ring {
	struct stream stream;
	struct own_buffer *buffer;
	pthread_mutex_t lock; /* of all that follows */
	char *pages;
	struct page_state *states;
	size_t page_count;
	size_t oldest, held; /* the last that is held is still being filled */
	uint64_t last_ts;
	uint64_t unmarked; /* losses that the next event's page must tell of */
	bool has_woken;
	struct stream_counts counts;
};

struct own_buffer {
	struct trace_abi abi;
	enum keeping keeping;
	atomic_bool is_full;
	uint32_t ring_count;
	struct ring rings[];
};

static size_t slot_of(const struct ring *ring, size_t age)
{
	return (ring->oldest + age) % ring->page_count;
}

static char *page_in(const struct ring *ring, size_t slot)
{
	return ring->pages + slot * ring->stream.page_size;
}

static void drop_oldest(struct ring *ring)
{
	ring->counts.unread -= ring->states[ring->oldest].events;
	/* An empty ring starts over, so that one that is read in time touches little memory. */
	ring->oldest = --ring->held ? slot_of(ring, 1) : 0;
}

static void lose(struct ring *ring, uint64_t count)
{
	ring->counts.lost += count;
	ring->unmarked += count;
}

static bool make_room(struct ring *ring)
{
	const struct page_state oldest = ring->states[ring->oldest];

	if (ring->held < ring->page_count)
		return true;
	if (ring->buffer->keeping == KEEP_OLDEST) {
		ring->buffer->is_full = true;
		return false;
	}
	drop_oldest(ring);
	ring->counts.lost += oldest.events;
	ring->states[ring->oldest].lost += oldest.lost + oldest.events;
	return true;
}

static void begin_page(struct ring *ring, uint64_t ts)
{
	size_t slot = slot_of(ring, ring->held++);

	store_u64(page_in(ring, slot), ts, false);
	ring->states[slot] =
		(struct page_state){ page_header_size(ring->buffer->abi), 0, ring->unmarked };
	ring->unmarked = 0;
	ring->last_ts = ts;
	if (ring->stream.poll_fd >= 0 && !ring->has_woken && ring->held > ring->page_count / 2)
		ring->has_woken = !eventfd_write(ring->stream.poll_fd, 1);
}

static void add(struct ring *ring, struct record *record)
{
	struct trace_abi abi = ring->buffer->abi;
	/* Any page may come to need room for a count of losses. */
	size_t room = ring->stream.page_size - abi.long_size;
	uint64_t delta = record->ts - ring->last_ts;
	bool fits =
		ring->held && !ring->unmarked && delta <= PAGE_LONGEST_DELTA &&
		ring->states[slot_of(ring, ring->held - 1)].used + page_event_size(record, delta) <=
			room;

	if (!fits) {
		if (page_header_size(abi) + page_event_size(record, 0) > room || !make_room(ring)) {
			lose(ring, 1);
			return;
		}
		begin_page(ring, record->ts);
	}

	size_t slot = slot_of(ring, ring->held - 1);
	char *page = page_in(ring, slot);
	struct page_state *state = &ring->states[slot];

	state->used = (char *)page_put_event(page + state->used, record, record->ts - ring->last_ts,
					     abi) -
		      page;
	state->events++;
	ring->counts.unread++;
	ring->last_ts = record->ts;
}

void own_buffer_add(struct own_buffer *buffer, uint32_t cpu, uint64_t ts, const void *event,
		    size_t size)
{
	struct ring *ring = &buffer->rings[MIN(cpu, buffer->ring_count - 1)];

	pthread_mutex_lock(&ring->lock);
	if (size % WORD_SIZE || size > ring->stream.page_size)
		lose(ring, 1);
	else
		add(ring, &(struct record){ MAX(ts, ring->last_ts), event, size });
	pthread_mutex_unlock(&ring->lock);
}

void own_buffer_lose(struct own_buffer *buffer, uint32_t cpu, uint64_t count)
{
	struct ring *ring = &buffer->rings[MIN(cpu, buffer->ring_count - 1)];

	pthread_mutex_lock(&ring->lock);
	lose(ring, count);
	pthread_mutex_unlock(&ring->lock);
}

struct error *own_buffer_look_out(struct own_buffer *buffer, struct cues *cues)
{
	return buffer->is_full ? cues_add(cues, (struct cue){ CUE_FULL }) : NULL;
}

static struct error *ring_read(struct stream *stream, void *pages, size_t size, bool flush,
			       size_t *got)
{
	struct ring *ring = container_of(stream, struct ring, stream);
	eventfd_t wakes;

	pthread_mutex_lock(&ring->lock);
	for (*got = 0; size - *got >= stream->page_size; *got += stream->page_size) {
		/* A loss with no event after it gets a page of its own. */
		if (flush && !ring->held && ring->unmarked && !ring->buffer->is_full)
			begin_page(ring, ring->last_ts);
		if (ring->held <= !flush)
			break;

		const struct page_state *state = &ring->states[ring->oldest];
		char *page = memcpy((char *)pages + *got, page_in(ring, ring->oldest), state->used);

		page_seal(page, stream->page_size, state->used, ring->buffer->abi,
			  (int64_t)state->lost);
		ring->counts.events += state->events;
		drop_oldest(ring);
	}
	if (ring->has_woken && ring->held <= ring->page_count / 2)
		ring->has_woken = eventfd_read(stream->poll_fd, &wakes);
	pthread_mutex_unlock(&ring->lock);
	return NULL;
}

static struct error *ring_count(struct stream *stream, struct stream_counts *out)
{
	struct ring *ring = container_of(stream, struct ring, stream);

	pthread_mutex_lock(&ring->lock);
	*out = ring->counts;
	pthread_mutex_unlock(&ring->lock);
	return NULL;
}

static const struct stream_ops ring_ops = { .read = ring_read, .count = ring_count };

static struct error *open_ring(struct ring *ring, struct source *source)
{
	struct stream **last = array_push(&source->streams);

	if (!last)
		return error_nomem();
	*last = &ring->stream;
	ring->pages = malloc(ring->stream.capacity);
	ring->states = calloc(ring->page_count, sizeof(*ring->states));
	if (!ring->pages || !ring->states)
		return error_nomem();
	if (ring->buffer->keeping != KEEP_FLOWING)
		return NULL;
	ring->stream.poll_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return ring->stream.poll_fd < 0 ? error_os(errno, "eventfd") : NULL;
}

struct error *own_buffer_open(const struct own_buffer_config *config, struct source *source,
			      const struct source_context *context, struct own_buffer **out)
{
	struct metadata *metadata = context->metadata;
	/* Stock readers need all buffers to have the top one's. */
	uint32_t page_size = metadata->buffers.count ? metadata->buffers.items[0].page_size
						     : sysconf(_SC_PAGESIZE);
	uint64_t size = context->shared->buffer_size ? context->shared->buffer_size : config->size;
	size_t page_count = MAX(MIN(size, SIZE_MAX / 2) / page_size, LEAST_PAGES);
	struct own_buffer *buffer =
		calloc(1, sizeof(*buffer) + config->cpu_count * sizeof(struct ring));
	uint32_t index;

	*out = buffer;
	if (!buffer)
		return error_nomem();
	buffer->abi = metadata->abi;
	buffer->keeping = context->shared->keeping;
	if (context->shared->keeping == KEEP_OLDEST)
		source->cue_period_ns = FULL_PERIOD;
	TRY(metadata_add_buffer(metadata, config->name, context->shared->clock->name, page_size,
				&index));
	for (uint32_t cpu = 0; cpu < config->cpu_count; cpu++) {
		buffer->rings[buffer->ring_count++] = (struct ring){
			{ &ring_ops, index, cpu, page_size, (uint64_t)page_count * page_size, -1,
			  true },
			buffer,
			PTHREAD_MUTEX_INITIALIZER,
			.page_count = page_count,
		};
		TRY(open_ring(&buffer->rings[cpu], source));
	}
	return NULL;
}

void own_buffer_close(struct own_buffer *buffer, struct source *source)
{
	for (uint32_t cpu = 0; buffer && cpu < buffer->ring_count; cpu++) {
		struct ring *ring = &buffer->rings[cpu];

		fd_leave_scope(&ring->stream.poll_fd);
		free(ring->pages);
		free(ring->states);
		pthread_mutex_destroy(&ring->lock);
	}
	free(buffer);
	free((void *)source->streams.items);
	source->streams = (typeof(source->streams)){ 0 };
}
