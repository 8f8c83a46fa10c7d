// SPDX-License-Identifier: MIT
/* A scriptlet's events: their formats, from its BTF, and their way out of the kernel. */
#ifdef HAVE_LIBBPF

#include <stdio.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/words.h"
#include "sources/bpf/internal.h"

#define EVENT_PREFIX "flyrec_event_"
#define USUAL_RING_SIZE (2 * MiB)
#define USUAL_SIZE_OF_ALL_RINGS (64 * MiB)
#define LARGEST_RING_SIZE GiB

static const struct btf_type *resolve(const struct btf *btf, uint32_t id)
{
	int resolved = btf__resolve_type(btf, id);

	return btf__type_by_id(btf, resolved < 0 ? 0 : resolved);
}

static bool is_text(const struct btf *btf, const struct btf_type *type)
{
	const struct btf_type *item =
		btf_is_array(type) ? resolve(btf, btf_array(type)->type) : NULL;
	const char *name =
		item && btf_is_int(item) ? btf__name_by_offset(btf, item->name_off) : NULL;

	return name && !strcmp(name, "char") && btf_array(type)->nelems;
}

/* Sets the field's type, and returns its conversion; NULL if it is no number. */
static const char *describe_number(const struct btf_type *type, struct soft_field *field)
{
	static const struct {
		const char *type, *conversion;
	} numbers[][2] = {
		[1] = { { "u8", "%u" }, { "s8", "%hhd" } },
		[2] = { { "u16", "%u" }, { "s16", "%hd" } },
		[4] = { { "u32", "%u" }, { "s32", "%d" } },
		[8] = { { "u64", "%llu" }, { "s64", "%lld" } },
	};

	if (field->size >= ARRAY_SIZE(numbers))
		return NULL;
	if (btf_is_int(type))
		field->is_signed = btf_int_encoding(type) & BTF_INT_SIGNED;
	else if (btf_is_any_enum(type))
		field->is_signed = true;
	else if (!btf_is_ptr(type))
		return NULL;
	field->type = numbers[field->size][field->is_signed].type;
	return btf_is_ptr(type) ? "0x%llx" : numbers[field->size][field->is_signed].conversion;
}

static struct error *describe_field(struct scriptlet *scriptlet, const struct btf_type *event,
				    int index, struct soft_field *field, struct buf *print)
{
	const struct btf *btf = bpf_object__btf(scriptlet->object);
	const struct btf_member *member = &btf_members(event)[index];
	const struct btf_type *type = resolve(btf, member->type);
	const char *name = btf__name_by_offset(btf, member->name_off), *conversion = "%s";
	int64_t size = btf__resolve_size(btf, member->type);
	uint32_t offset = btf_member_bit_offset(event, index) / 8;
	char declarator[LONGEST_NAME + 16];

	TRY(name_check("field", name));
	if (!strncmp(name, "common_", 7))
		return error_new(ERR_USAGE, "rename the field %s; common_* are the kernel's", name);
	if (size < 0 || offset + size > event->size)
		return error_new(ERR_USAGE, "the field %s lies outside it; compile it again", name);
	*field = (struct soft_field){ "char", name, SOFT_HEADER_SIZE + offset, size };
	if (is_text(btf, type)) {
		int len = snprintf(declarator, sizeof(declarator), "%s[%u]", name, field->size);

		field->name = arena_string(&scriptlet->arena, declarator, len);
		if (!field->name)
			return error_nomem();
	} else {
		conversion = describe_number(type, field);
	}
	if (!conversion || btf_member_bitfield_size(event, index))
		return error_new(ERR_USAGE,
				 "the field %s cannot be printed; use whole integers, pointers and "
				 "arrays of char",
				 name);
	buf_printf(print, "%s%s=%s", index ? " " : "", name, conversion);
	return NULL;
}

static struct error *describe_event(struct scriptlet *scriptlet, uint32_t id, const char *name)
{
	const struct btf *btf = bpf_object__btf(scriptlet->object);
	const struct btf_type *event = btf__type_by_id(btf, id);
	auto_free struct soft_field *fields = calloc(btf_vlen(event) + 1, sizeof(*fields));
	struct event_kind *kind = array_push(&scriptlet->kinds);
	auto_buf struct buf print = { 0 };

	if (!fields || !kind)
		return error_nomem();
	if (event->size > MAX_FIELDS_SIZE)
		return error_new(ERR_LIMIT, "its fields take more than %d bytes", MAX_FIELDS_SIZE);
	buf_putc(&print, '"');
	for (int i = 0; i < btf_vlen(event); i++)
		TRY(describe_field(scriptlet, event, i, &fields[i], &print));
	buf_putc(&print, '"');
	for (int i = 0; i < btf_vlen(event); i++)
		buf_printf(&print, ", REC->%.*s", (int)strcspn(fields[i].name, "["),
			   fields[i].name);
	TRY(buf_check(&print));
	*kind = (struct event_kind){ id, event->size };
	return soft_format_add(
		scriptlet->writer->context.metadata,
		&(struct soft_format){ "scriptlet", name, fields, buf_string(&print) }, &kind->id);
}

static struct error *describe_loss(struct scriptlet_writer *writer)
{
	static const struct soft_field fields[] = { { 0 } };
	static const struct soft_format format = { "flyrec", "bpf_gap", fields,
						   "\"events were lost before this\"" };

	return writer->loss_id
		       ? NULL
		       : soft_format_add(writer->context.metadata, &format, &writer->loss_id);
}

struct error *events_describe(struct scriptlet *scriptlet)
{
	const struct btf *btf = bpf_object__btf(scriptlet->object);

	if (!scriptlet->control)
		return NULL;
	for (uint32_t id = 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		const char *name = btf__name_by_offset(btf, type->name_off);

		if (!btf_is_struct(type) || !name || !has_prefix(name, EVENT_PREFIX))
			continue;
		name += strlen(EVENT_PREFIX);
		TRY(name_claim(scriptlet, "event", name));
		TRY(error_wrap(describe_event(scriptlet, id, name), "%s: event %s", scriptlet->path,
			       name));
	}
	return describe_loss(scriptlet->writer);
}

static const struct event_kind *find_kind(const struct scriptlet *scriptlet,
					  const struct flyrec_header *header, size_t size)
{
	array_for_each(kind, &scriptlet->kinds)
		if (size == sizeof(*header) + kind->size && kind->type == header->type)
			return kind;
	return NULL;
}

/* How many of the ring's @total losses are yet to be passed on. */
static uint64_t take_losses(struct scriptlet_ring *ring, uint64_t total)
{
	uint64_t count = total - MIN(total, ring->lost);

	ring->lost += count;
	return count;
}

/* A negative result ends libbpf's loop, after this event. */
static int take_event(void *context, void *data, size_t size)
{
	struct scriptlet_ring *ring = context;
	struct scriptlet_writer *writer = ring->scriptlet->writer;
	const struct flyrec_header *header = data;
	const struct event_kind *kind = find_kind(ring->scriptlet, header, size);
	char event[SOFT_HEADER_SIZE + MAX_FIELDS_SIZE + sizeof(uint32_t)];

	if (!kind) {
		soft_buffer_lose(writer->buffer, ring->cpu, 1);
		return 0;
	}
	soft_event_begin(event, kind->id, (pid_t)header->tid);
	memset(mempcpy(event + SOFT_HEADER_SIZE, header + 1, kind->size), 0, sizeof(uint32_t));
	soft_buffer_add_after_loss(writer->buffer, ring->cpu, take_losses(ring, header->losses),
				   header->ts + writer->clock_offset, event,
				   SOFT_HEADER_SIZE + roundup(kind->size, sizeof(uint32_t)));
	if (header->tid)
		writer->failure = task_names_add(
			writer->context.task_names,
			(struct task_sighting){
				(pid_t)header->tid, 0, header->ts + writer->clock_offset,
				header->comm, writer->context.pid_map ? NULL : process_of_thread });
	/* A ring that fills as fast as it is read must not keep the others waiting. */
	return writer->failure || header->ts > writer->fetch_began ? -EAGAIN : 0;
}

/* The kernel wants a power of two, of whole pages. */
static uint32_t ring_size(const struct scriptlet_writer *writer)
{
	uint64_t asked = writer->context.shared->buffer_size, size = sysconf(_SC_PAGESIZE);

	if (!asked)
		asked = MIN(USUAL_RING_SIZE, USUAL_SIZE_OF_ALL_RINGS / writer->cpu_count);
	/* The flight recorder's past is not kept here. */
	if (writer->context.shared->keeping != KEEP_FLOWING)
		asked = MIN(asked, USUAL_RING_SIZE);
	while (size < MIN(asked, LARGEST_RING_SIZE))
		size *= 2;
	return size;
}

static bool open_ring(struct scriptlet_ring *ring, uint32_t size)
{
	struct epoll_event wanted = { EPOLLIN };

	ring->fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "flyrec_ring", 0, 0, size, NULL);
	if (ring->fd < 0)
		return false;
	ring->reader = ring_buffer__new(ring->fd, take_event, ring, NULL);
	return ring->reader &&
	       !epoll_ctl(ring->scriptlet->writer->epoll_fd, EPOLL_CTL_ADD, ring->fd, &wanted);
}

struct error *events_open_rings(struct scriptlet *scriptlet)
{
	uint32_t size = ring_size(scriptlet->writer);

	for (uint32_t cpu = 0; scriptlet->control && cpu < scriptlet->writer->cpu_count; cpu++) {
		struct scriptlet_ring *ring = array_push(&scriptlet->rings);

		if (!ring)
			return error_nomem();
		*ring = (struct scriptlet_ring){ scriptlet, cpu, -1 };
	}
	if (!scriptlet->kinds.count)
		return NULL;
	scriptlet->settings.wake_at = size / 4;
	array_for_each(ring, &scriptlet->rings)
		if (!open_ring(ring, size) ||
		    bpf_map__update_elem(scriptlet->ring_table, &ring->cpu, sizeof(ring->cpu),
					 &ring->fd, sizeof(ring->fd), BPF_ANY))
			return error_os(errno, "%s: cannot make a ring of %u bytes for CPU %u",
					scriptlet->path, size, ring->cpu);
	return NULL;
}

/* *@out gets a count for each CPU; free it even if this fails. */
static struct error *read_losses(const struct scriptlet *scriptlet, uint32_t kind, uint64_t **out)
{
	*out = calloc(scriptlet->rings.count, sizeof(**out));
	if (!*out)
		return error_nomem();
	if (bpf_map__lookup_elem(scriptlet->losses, &kind, sizeof(kind), *out,
				 scriptlet->rings.count * sizeof(**out), 0))
		return error_os(errno, "%s: cannot count its losses", scriptlet->path);
	return NULL;
}

/* trace-cmd's readers show a loss only before an event. A window would be cut at that event. */
static void add_last_losses(struct scriptlet_ring *ring, uint64_t count)
{
	const struct scriptlet_writer *writer = ring->scriptlet->writer;
	char event[SOFT_HEADER_SIZE];

	soft_event_begin(event, writer->loss_id, writer->tid);
	if (writer->context.shared->keeping != KEEP_FLOWING)
		soft_buffer_lose(writer->buffer, ring->cpu, count);
	else if (count)
		soft_buffer_add_after_loss(writer->buffer, ring->cpu, count,
					   writer->fetch_began + writer->clock_offset, event,
					   sizeof(event));
}

struct error *events_fetch(struct scriptlet *scriptlet, bool with_last_losses)
{
	struct scriptlet_writer *writer = scriptlet->writer;
	auto_free uint64_t *lost = NULL;

	if (!scriptlet->kinds.count)
		return NULL;
	/* Counted first, so that every event that came before these losses is fetched below. */
	if (with_last_losses)
		TRY(read_losses(scriptlet, FLYREC_LOST_EVENTS, &lost));
	writer->fetch_began =
		shared_clock_mono_now(&writer->context.shared->clock, CLOCK_MONOTONIC);
	array_for_each(ring, &scriptlet->rings) {
		if (ring_buffer__consume(ring->reader) < 0)
			TRY(take_ptr(&writer->failure));
		if (lost)
			add_last_losses(ring, take_losses(ring, lost[ring->cpu]));
	}
	return NULL;
}

struct error *events_warn_of_lost_values(const struct scriptlet *scriptlet)
{
	auto_free uint64_t *lost = NULL;
	uint64_t total = 0;

	if (!scriptlet->control)
		return NULL;
	TRY(read_losses(scriptlet, FLYREC_LOST_VALUES, &lost));
	array_for_each(ring, &scriptlet->rings)
		total += lost[ring->cpu];
	if (total)
		notify(scriptlet->writer->context.notifier, NOTICE_WARNING,
		       "%s lost %" PRIu64
		       " values, to a full map or by flyrec_lose(); make its maps larger",
		       scriptlet->path, total);
	return NULL;
}

#endif
