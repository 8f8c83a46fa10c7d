// SPDX-License-Identifier: MIT
#include "sources/perf/address-spaces.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/io.h"
#include "base/lines.h"
#include "base/words.h"
#include "kernel/tracing.h"
#include "sources/perf/code-file.h"
#include "sources/perf/frame-names.h"
#include "sources/perf/jit-map.h"

/* The history starts again when it has this many mappings. */
#define LONGEST_HISTORY (1024 * 1024)

struct object {
	struct code_file file;
	struct object *older;  /* in the list of all */
	struct object *latest; /* in a file's first version: what was last written over it */
};

struct space {
	ARRAY(struct code_mapping) mappings; /* a later one hides an earlier */
	ARRAY(struct code_mapping) history;
	bool is_known;
	uint64_t born_ns; /* the time of day of its fork or exec; 0 if that was not seen */
	struct jit_map jit;
	uint64_t jit_read_ts; /* the map has all the code that ran before this */
};

static uint64_t time_of_day(const struct address_spaces *address_spaces,
			    const struct perf_record *record)
{
	uint64_t age = shared_clock_now(address_spaces->clock) - record->ts;

	return clock_read_ns(CLOCK_REALTIME) - age;
}

static struct object *add_object(struct address_spaces *address_spaces, const char *path,
				 uint64_t inode)
{
	struct object *object = arena_alloc(&address_spaces->arena, sizeof(*object));

	if (!object)
		return NULL;
	*object = (struct object){ { path, inode }, address_spaces->newest_object, object };
	address_spaces->newest_object = object;
	return object;
}

struct file_id {
	const char *path;
	uint64_t inode, generation;
};

/* Sets the file of a @mapping of the task @tid. */
static struct error *find_file(struct address_spaces *address_spaces, struct file_id id, pid_t tid,
			       struct code_mapping *mapping)
{
	auto_buf struct buf key = { 0 };

	/* A 32-bit task has another vDSO. */
	if (!strcmp(id.path, VDSO_PATH))
		id.generation = mapping->start <= UINT32_MAX;
	buf_printf(&key, "%" PRIu64 " %" PRIu64 " %s", id.inode, id.generation, id.path);
	TRY(buf_check(&key));

	struct object *first = strmap_get(&address_spaces->objects, key.data, key.len);

	if (!first) {
		const char *copy = arena_string(&address_spaces->arena, key.data, key.len);

		if (copy)
			first = add_object(address_spaces, copy + key.len - strlen(id.path),
					   id.inode);
		TRY(first ? strmap_add(&address_spaces->objects, copy, key.len, first)
			  : error_nomem());
	}
	mapping->file = &first->latest->file;
	if (!code_file_is_outdated(mapping, tid))
		return NULL;

	struct object *next = add_object(address_spaces, first->file.path, id.inode);

	if (!next)
		return error_nomem();
	first->latest = next;
	mapping->file = &next->file;
	return NULL;
}

static struct error *push_mapping(struct space *space, struct code_mapping mapping)
{
	return array_append(&space->mappings, mapping);
}

static void clear_history(struct address_spaces *address_spaces)
{
	for (size_t i = 0; i < address_spaces->by_pid.capacity; i++) {
		struct space *space = address_spaces->by_pid.slots[i].value;

		if (!space)
			continue;
		free(space->history.items);
		space->history = (typeof(space->history)){ 0 };
	}
	address_spaces->history_size = 0;
}

/* Drops the mappings that lie within @start to @end. */
static struct error *drop_mappings(struct address_spaces *address_spaces, struct space *space,
				   uint64_t start, uint64_t end)
{
	size_t kept = 0;

	if (address_spaces->history_size >= LONGEST_HISTORY)
		clear_history(address_spaces);
	array_for_each(old, &space->mappings) {
		if (old->start < start || old->end > end) {
			space->mappings.items[kept++] = *old;
		} else if (address_spaces->keeps_history) {
			TRY(array_append(&space->history, *old));
			address_spaces->history_size++;
		}
	}
	space->mappings.count = kept;
	return NULL;
}

/* A line is "START-END r-xp OFFSET DEVICE INODE PATH". */
static struct error *read_maps(struct address_spaces *address_spaces, struct space *space,
			       pid_t tid)
{
	auto_buf struct buf text = { 0 };

	/* It may have ended, and its addresses then stay numbers. */
	error_free(read_file(AT_FDCWD, process_path(tid, "maps").text, &text));

	struct lines lines = lines_of(&text);

	for (char *rest; (rest = lines_next(&lines));) {
		const char *start = strsep(&rest, "-"), *end = strsep(&rest, " ");
		const char *access = strsep(&rest, " "), *offset = strsep(&rest, " ");

		strsep(&rest, " ");
		if (!rest || !strchr(access, 'x'))
			continue;

		struct code_mapping mapping = { strtoull(start, NULL, 16), strtoull(end, NULL, 16),
						strtoull(offset, NULL, 16) };
		struct file_id id = { .inode = strtoull(rest, &rest, 10) };

		id.path = rest + strspn(rest, " ");
		TRY(find_file(address_spaces, id, tid, &mapping));
		TRY(push_mapping(space, mapping));
	}
	return buf_check(&text);
}

/* Keeps whose JIT map would be the process's, since Java writes that only as it exits. */
static struct error *forget(struct address_spaces *address_spaces, struct space *space)
{
	if (!space)
		return NULL;

	struct error *err = drop_mappings(address_spaces, space, 0, UINT64_MAX);

	free(space->mappings.items);
	jit_map_release(&space->jit);
	*space = (struct space){ .history = space->history,
				 .born_ns = space->born_ns,
				 .jit = space->jit };
	return err;
}

/* One that is not known is read through the thread @tid, or with 0 is taken to be empty. */
static struct error *find_space(struct address_spaces *address_spaces, pid_t pid, pid_t tid,
				struct space **out)
{
	*out = map_get(&address_spaces->by_pid, pid);
	if (!*out) {
		*out = arena_alloc(&address_spaces->arena, sizeof(**out));
		if (!*out)
			return error_nomem();
		TRY(map_put(&address_spaces->by_pid, pid, *out));
	}
	if ((*out)->is_known)
		return NULL;
	(*out)->is_known = true;
	return tid ? read_maps(address_spaces, *out, tid) : NULL;
}

static struct error *note_mapping(struct address_spaces *address_spaces,
				  const struct perf_record *record, struct cursor body)
{
	struct code_mapping mapping = { .made_ns = time_of_day(address_spaces, record) };
	struct file_id id = { 0 };
	struct space *space;

	cursor_u64(&body, "a mapping's task");
	mapping.start = cursor_u64(&body, "a mapping's start");
	mapping.end = mapping.start + cursor_u64(&body, "a mapping's length");
	mapping.offset = cursor_u64(&body, "a mapping's offset");
	cursor_u64(&body, "a mapping's device");
	id.inode = cursor_u64(&body, "a mapping's inode");
	id.generation = cursor_u64(&body, "a mapping's generation");
	cursor_u64(&body, "a mapping's flags");
	id.path = cursor_string(&body, "a mapping's path");
	TRY(cursor_check(&body));
	TRY(find_file(address_spaces, id, record->tid, &mapping));
	TRY(find_space(address_spaces, record->pid, record->tid, &space));
	TRY(drop_mappings(address_spaces, space, mapping.start, mapping.end));
	return push_mapping(space, mapping);
}

static struct error *note_fork(struct address_spaces *address_spaces,
			       const struct perf_record *record, pid_t pid)
{
	struct space *parent, *child;

	if (pid == record->pid)
		return NULL;
	TRY(forget(address_spaces, map_get(&address_spaces->by_pid, pid)));
	/* The child may have ended by now, and so may the parent. */
	TRY(find_space(address_spaces, record->pid, record->tid, &parent));
	if (!parent->mappings.count)
		return NULL;
	TRY(find_space(address_spaces, pid, 0, &child));
	child->born_ns = time_of_day(address_spaces, record);
	array_for_each(mapping, &parent->mappings)
		TRY(push_mapping(child, *mapping));
	return NULL;
}

static struct error *forget_all(struct address_spaces *address_spaces)
{
	struct error *err = NULL;

	for (size_t i = 0; i < address_spaces->by_pid.capacity; i++)
		err = error_first(err,
				  forget(address_spaces, address_spaces->by_pid.slots[i].value));
	return err;
}

struct error *address_spaces_learn(struct address_spaces *address_spaces, pid_t pid)
{
	struct space *space;

	return find_space(address_spaces, pid, pid, &space);
}

struct error *address_spaces_note(struct address_spaces *address_spaces,
				  const struct perf_record *record, struct cursor body)
{
	struct space *space;

	/* All tasks outside our pid namespace have the id 0, so their addresses get no names. */
	if (!record->pid && record->header.type != PERF_RECORD_LOST)
		return NULL;
	switch (record->header.type) {
	case PERF_RECORD_MMAP2:
		return note_mapping(address_spaces, record, body);
	case PERF_RECORD_FORK:
		return note_fork(address_spaces, record, (pid_t)cursor_u32(&body, "pid"));
	case PERF_RECORD_COMM:
		if (!(record->header.misc & PERF_RECORD_MISC_COMM_EXEC))
			return NULL;
		TRY(forget(address_spaces, map_get(&address_spaces->by_pid, record->pid)));
		TRY(find_space(address_spaces, record->pid, 0, &space));
		space->born_ns = time_of_day(address_spaces, record);
		return NULL;
	case PERF_RECORD_EXIT:
		if (record->pid == record->tid)
			TRY(forget(address_spaces, map_get(&address_spaces->by_pid, record->pid)));
		return NULL;
	case PERF_RECORD_LOST:
		/* Any of the above may have been among them. */
		return forget_all(address_spaces);
	default:
		return NULL;
	}
}

static const struct code_mapping *find_mapping(const struct space *space, uint64_t address)
{
	for (size_t i = space->mappings.count; i--;)
		if (address >= space->mappings.items[i].start &&
		    address < space->mappings.items[i].end)
			return &space->mappings.items[i];
	return NULL;
}

static bool is_of_file(const struct code_mapping *mapping)
{
	return mapping && (mapping->file->inode || !strcmp(mapping->file->path, VDSO_PATH));
}

static struct error *print_from_file(const struct code_mapping *mapping, pid_t tid,
				     uint64_t address, struct buf *out, struct code_info *code)
{
	const char *name;

	if (!mapping->file->was_read)
		TRY(code_file_read(mapping, tid));
	TRY(code_file_find(mapping->file, address - mapping->start + mapping->offset, &name,
			   &code->rule));
	code->is_in_file = mapping->file->is_elf;
	code->is_bare_stub = name && !code->rule && is_plt_name(name);
	if (name)
		buf_puts(out, name);
	return NULL;
}

static struct error *print_from_jit_map(const struct address_spaces *address_spaces,
					struct space *space, const struct perf_record *sample,
					uint64_t address, struct buf *out, struct code_info *code)
{
	const struct jit_function *function;

	if (sample->ts > space->jit_read_ts) {
		space->jit_read_ts = shared_clock_now(address_spaces->clock);
		TRY(jit_map_update(&space->jit, sample->pid, space->born_ns));
	}
	TRY(jit_map_find(&space->jit, address, &function));
	if (!function)
		return NULL;

	const char *name = space->jit.text.data + function->name_at;

	code->is_python_trampoline = has_prefix(name, "py::");
	frame_name_put(out, name, function->name_len);
	return NULL;
}

struct error *address_spaces_print(struct address_spaces *address_spaces,
				   const struct perf_record *sample, uint64_t address,
				   bool is_return, struct buf *out, struct code_info *code)
{
	/* A call that never returns may be the last thing in its function. */
	uint64_t inside = address - is_return;
	size_t before = out->len;
	struct space *space;

	TRY(find_space(address_spaces, sample->pid, sample->tid, &space));

	const struct code_mapping *mapping = find_mapping(space, address);
	bool is_file = is_of_file(mapping);

	*code = (struct code_info){ .is_mapped = mapping };
	if (is_file)
		TRY(print_from_file(mapping, sample->tid, inside, out, code));
	/* Some compilers put their code in a memfd, and node lists its program's own builtins. */
	if (mapping && out->len == before && !code->rule)
		TRY(print_from_jit_map(address_spaces, space, sample, inside, out, code));
	if (out->len > before)
		return NULL;
	code->awaits_jit_map = mapping && !is_file && !space->jit.functions.count;
	if (is_file)
		code_file_print_place(mapping->file, address - mapping->start + mapping->offset,
				      is_return, code->rule, out);
	else
		buf_printf(out, "0x%" PRIx64, address);
	return NULL;
}

/* False if the process has had different code at @address, as before and after an exec. */
static bool find_only_mapping(const struct space *space, uint64_t address,
			      const struct code_mapping **found)
{
	*found = find_mapping(space, address);
	array_for_each(old, &space->history) {
		if (address < old->start || address >= old->end)
			continue;
		if (*found && ((*found)->file != old->file ||
			       (is_of_file(old) &&
				(*found)->start - (*found)->offset != old->start - old->offset)))
			return false;
		*found = old;
	}
	return true;
}

struct error *address_spaces_print_late(struct address_spaces *address_spaces,
					const struct late_address *late, uint64_t now,
					struct buf *out)
{
	const struct perf_record task = { .pid = late->process, .tid = late->process, .ts = now };
	uint64_t inside = late->address - late->is_return;
	const struct code_mapping *mapping = NULL;
	struct code_info code = { 0 };
	size_t before = out->len;
	struct space *space;

	TRY(find_space(address_spaces, task.pid, task.tid, &space));
	if (address_spaces->keeps_history &&
	    (!find_only_mapping(space, late->address, &mapping) || !mapping))
		return NULL;
	if (!is_of_file(mapping))
		return print_from_jit_map(address_spaces, space, &task, inside, out, &code);
	TRY(print_from_file(mapping, task.tid, inside, out, &code));
	if (code_file_is_newer(mapping)) {
		out->len = before;
		code.rule = NULL;
	}
	if (out->len == before)
		code_file_print_place(mapping->file,
				      late->address - mapping->start + mapping->offset,
				      late->is_return, code.rule, out);
	return NULL;
}

void address_spaces_release(struct address_spaces *address_spaces)
{
	address_spaces->keeps_history = false;
	error_free(forget_all(address_spaces));
	clear_history(address_spaces);
	for (struct object *one = address_spaces->newest_object; one; one = one->older)
		code_file_release(&one->file);
	map_release(&address_spaces->by_pid);
	strmap_release(&address_spaces->objects);
	arena_release(&address_spaces->arena);
}
