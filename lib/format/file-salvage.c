// SPDX-License-Identifier: MIT
/*
 * trace-cmd writes a buffer's table of CPUs after its data, so a cut file has none. The data
 * still shows where one CPU's ends and the next one's begins.
 */
#include "base/cpu-set.h"
#include "format/file-internal.h"

/* The chunk stream at @offset, which stops at a chunk that is not whole. */
static uint64_t end_of_chunks(struct trace_file *file, uint64_t offset, uint64_t end)
{
	struct scanner s = { file, offset };
	uint32_t count = scan_uint(&s, 4, "the count of chunks");
	struct block block;

	/* A killed writer leaves its last count at zero. */
	for (uint32_t seen = 0; !s.err && (seen < count || !count) && s.pos < end; seen++) {
		s.err = block_locate(file, s.pos, &block);
		if (!s.err)
			s.pos = block.payload_offset + block.payload_size;
	}
	error_free(s.err);
	return s.err && count ? end : s.pos;
}

/* The pages from @offset, until their time goes back. */
static uint64_t end_of_pages(struct trace_file *file, uint64_t offset, uint64_t end)
{
	uint64_t latest = 0;

	for (; offset < end; offset += file->page_size) {
		struct scanner s = { file, offset };
		uint64_t ts = scan_uint(&s, 8, "a page");

		error_free(s.err);
		if (ts && ts < latest)
			return offset;
		latest = MAX(latest, ts);
	}
	return end;
}

/*
 * An idle CPU has no data, so its number is passed over. The statistics say which those are.
 * trace-cmd's record takes them after reading, and its extract before.
 */
static void find_idle_cpus(const struct trace_file *file, struct cpu_set *idle)
{
	array_for_each(option, &file->options) {
		if (option->id != ID_CPUSTAT)
			continue;
		if (strstr(option->data, "Buffer: "))
			break;
		if (!strncmp(option->data, "CPU: ", 5) &&
		    strstr(option->data, "read events: 0\n") &&
		    strstr(option->data, "\nentries: 0\n"))
			cpu_set_add(idle, strtoul(option->data + 5, NULL, 10) % MAX_CPUS);
	}
}

struct error *file_salvage_buffer(struct trace_file *file, const struct extent *body,
				  const char *name)
{
	uint64_t end = body->offset + body->size;
	struct cpu_set idle = { 0 };
	struct trace_buffer *buffer;
	uint32_t cpu = 0;

	TRY(file_add_buffer(file, name, "", file->page_size, &buffer));
	if (!*name)
		find_idle_cpus(file, &idle);
	for (uint64_t offset = body->offset; (offset = roundup(offset, file->page_size)) < end;) {
		uint64_t stop =
			(body->compressed ? end_of_chunks : end_of_pages)(file, offset, end);

		if (stop <= offset + sizeof(uint32_t)) {
			offset += sizeof(uint32_t);
			continue;
		}
		while (cpu_set_has(&idle, cpu))
			cpu++;
		TRY(buffer_add_cpu(file, buffer, cpu++,
				   (struct extent){ offset, stop - offset, body->compressed }));
		offset = stop;
	}
	if (!buffer->cpus.count)
		return NULL;
	return trace_file_lost(
		file,
		error_new(
			ERR_DAMAGED,
			"a buffer's table of CPUs is lost, so its CPU numbers are inferred from the order of the data"));
}
