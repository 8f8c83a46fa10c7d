/* A scriptlet's events: their formats, from its BTF, and their way out of the kernel. */
#ifdef HAVE_LIBBPF

#include <stdio.h>

#include "sources/bpf/internal.h"

#define EVENT_PREFIX "flyrec_event_"
#define USUAL_RING_SIZE (2 * MiB)
#define USUAL_SIZE_OF_ALL_RINGS (64 * MiB)
#define LARGEST_RING_SIZE GiB
#define LONGEST_NAME 128

static const struct btf_type *resolve(const struct btf *btf, uint32_t id)
{
	int resolved = btf__resolve_type(btf, id);

	return btf__type_by_id(btf, resolved < 0 ? 0 : resolved);
}

static bool is_text(const struct btf *btf, const struct btf_type *type)
{
	const struct btf_type *item =
		btf_is_array(type) ? resolve(btf, btf_array(type)->type) : NULL;

	return item && btf_is_int(item) &&
	       !strcmp(btf__name_by_offset(btf, item->name_off), "char");
}

/* Sets the field's type, and returns its conversion; NULL if it is no number. */
static const char *describe_number(const struct btf_type *type, struct own_field *field)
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
				    int index, struct own_field *field, struct buf *print)
{
	const struct btf *btf = bpf_object__btf(scriptlet->object);
	const struct btf_member *member = &btf_members(event)[index];
	const struct btf_type *type = resolve(btf, member->type);
	const char *name = btf__name_by_offset(btf, member->name_off), *conversion = "%s";
	char declarator[LONGEST_NAME + 16];

	if (!name || !*name || strlen(name) > LONGEST_NAME || !strncmp(name, "common_", 7))
		return error_new(ERR_USAGE,
				 "each field needs a name of up to %d letters, not common_*",
				 LONGEST_NAME);
	*field = (struct own_field){ "char", name,
				     OWN_HEADER_SIZE + btf_member_bit_offset(event, index) / 8,
				     btf__resolve_size(btf, member->type) };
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
	auto_free struct own_field *fields = calloc(btf_vlen(event) + 1, sizeof(*fields));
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
	return own_format_add(scriptlet->outlet->context.metadata,
			      &(struct own_format){ "scriptlet", name, fields, buf_string(&print) },
			      &kind->id);
}

struct error *events_describe(struct scriptlet *scriptlet)
{
	const struct btf *btf = bpf_object__btf(scriptlet->object);

	for (uint32_t id = 1; scriptlet->control && id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		const char *name = btf__name_by_offset(btf, type->name_off);

		if (!btf_is_struct(type) || !name ||
		    strncmp(name, EVENT_PREFIX, strlen(EVENT_PREFIX)))
			continue;
		name += strlen(EVENT_PREFIX);
		TRY(error_wrap(describe_event(scriptlet, id, name), "%s: event %s", scriptlet->path,
			       name));
	}
	return NULL;
}

static const struct event_kind *find_kind(const struct scriptlet *scriptlet,
					  const struct flyrec_header *header, size_t size)
{
	array_for_each(kind, &scriptlet->kinds)
		if (size == sizeof(*header) + kind->size && kind->type == header->type)
			return kind;
	return NULL;
}

static int take_event(void *context, void *data, size_t size)
{
	const struct scriptlet_ring *ring = context;
	struct outlet *outlet = ring->scriptlet->outlet;
	const struct flyrec_header *header = data;
	const struct event_kind *kind = find_kind(ring->scriptlet, header, size);
	char event[OWN_HEADER_SIZE + MAX_FIELDS_SIZE + sizeof(uint32_t)];

	if (!kind) {
		own_buffer_lose(outlet->buffer, ring->cpu, 1);
		return 0;
	}
	own_event_begin(event, kind->id, (pid_t)header->tid);
	memset(mempcpy(event + OWN_HEADER_SIZE, header + 1, kind->size), 0, sizeof(uint32_t));
	own_buffer_add(outlet->buffer, ring->cpu, header->ts + outlet->clock_offset, event,
		       OWN_HEADER_SIZE + roundup(kind->size, sizeof(uint32_t)));
	if (header->tid)
		outlet->failure =
			glossary_task(outlet->context.glossary, (pid_t)header->tid, header->comm);
	return outlet->failure ? -ENOMEM : 0;
}

/* The kernel wants a power of two, of whole pages. */
static uint32_t ring_size(const struct outlet *outlet)
{
	uint64_t asked = outlet->context.shared->buffer_size, size = sysconf(_SC_PAGESIZE);

	if (!asked)
		asked = MIN(USUAL_RING_SIZE, USUAL_SIZE_OF_ALL_RINGS / outlet->cpu_count);
	/* The flight recorder's past is not kept here. */
	if (outlet->context.shared->keeping != KEEP_FLOWING)
		asked = MIN(asked, USUAL_RING_SIZE);
	while (size < MIN(asked, LARGEST_RING_SIZE))
		size *= 2;
	return size;
}

static bool open_ring(struct scriptlet_ring *ring, uint32_t size, struct ring_buffer **reader)
{
	ring->fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "flyrec_ring", 0, 0, size, NULL);
	if (ring->fd < 0)
		return false;
	if (*reader)
		return !ring_buffer__add(*reader, ring->fd, take_event, ring);
	*reader = ring_buffer__new(ring->fd, take_event, ring, NULL);
	return *reader;
}

struct error *events_open_rings(struct scriptlet *scriptlet, struct ring_buffer **reader)
{
	uint32_t size = ring_size(scriptlet->outlet);

	for (uint32_t cpu = 0; scriptlet->control && cpu < scriptlet->outlet->cpu_count; cpu++) {
		struct scriptlet_ring *ring = array_push(&scriptlet->rings);

		if (!ring)
			return error_nomem();
		*ring = (struct scriptlet_ring){ scriptlet, cpu, -1 };
	}
	if (!scriptlet->kinds.count)
		return NULL;
	scriptlet->settings.wake_at = size / 4;
	array_for_each(ring, &scriptlet->rings)
		if (!open_ring(ring, size, reader) ||
		    bpf_map__update_elem(scriptlet->ring_table, &ring->cpu, sizeof(ring->cpu),
					 &ring->fd, sizeof(ring->fd), BPF_ANY))
			return error_os(errno, "%s: cannot make a ring of %u bytes for CPU %u",
					scriptlet->path, size, ring->cpu);
	return NULL;
}

struct error *events_count_losses(struct scriptlet *scriptlet)
{
	const uint32_t key = 0;

	if (!scriptlet->rings.count)
		return NULL;

	auto_free uint64_t *lost = calloc(scriptlet->rings.count, sizeof(*lost));

	if (!lost)
		return error_nomem();
	if (bpf_map__lookup_elem(scriptlet->losses, &key, sizeof(key), lost,
				 scriptlet->rings.count * sizeof(*lost), 0))
		return error_os(errno, "%s: cannot count its losses", scriptlet->path);
	array_for_each(ring, &scriptlet->rings) {
		own_buffer_lose(scriptlet->outlet->buffer, ring->cpu, lost[ring->cpu] - ring->lost);
		ring->lost = lost[ring->cpu];
	}
	return NULL;
}

#endif
