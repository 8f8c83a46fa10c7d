// SPDX-License-Identifier: MIT
#include "format/recent-names.h"

#include "base/lines.h"
#include "base/map.h"

/* trace-cmd's readers see only the list, so a short one is always stored whole. */
#define SHORT_LIST_SIZE (16 * KiB)
/* Storing the list then costs at most this many times what has changed since it was last stored. */
#define LIST_TO_RECENT_RATIO 8

void metadata_set_names(struct metadata *metadata, struct buf *list)
{
	buf_release(&metadata->cmdlines);
	SWAP(metadata->cmdlines, *list);
	metadata->names_edition++;
	metadata_remove_options(metadata, ID_RECENT_NAMES);
}

bool metadata_has_room_for_names(const struct metadata *metadata, const struct buf *lines)
{
	const struct trace_option *recent = metadata_option(metadata, ID_RECENT_NAMES);
	size_t size = (recent ? recent->size : 0) + lines->len;

	return metadata->cmdlines.len > SHORT_LIST_SIZE &&
	       size <= metadata->cmdlines.len / LIST_TO_RECENT_RATIO;
}

static uint64_t pid_of(const char *line)
{
	return strtoull(line, NULL, 10);
}

struct error *recent_names_merge(const struct trace_option *recent, struct buf *list)
{
	__attribute__((cleanup(map_release))) struct map latest = { 0 };
	auto_buf struct buf changes = { 0 };
	auto_buf struct buf merged = { 0 };

	if (!recent)
		return NULL;
	buf_append(&changes, recent->data, recent->size);

	struct lines lines = lines_of(&changes);

	for (char *line; (line = lines_next(&lines));)
		TRY(map_put(&latest, pid_of(line), line));
	TRY(buf_check(&changes));
	lines = lines_of(list);
	for (const char *line; (line = lines_next(&lines));)
		if (!map_get(&latest, pid_of(line)))
			buf_printf(&merged, "%s\n", line);
	TRY(buf_check(list));
	/* The lines now end in NULs. */
	for (const char *line = changes.data; line < changes.data + changes.len;
	     line += strlen(line) + 1)
		if (map_get(&latest, pid_of(line)) == line)
			buf_printf(&merged, "%s\n", line);
	SWAP(*list, merged);
	return buf_check(list);
}
