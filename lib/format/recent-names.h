/* SPDX-License-Identifier: MIT */
/*
 * A long list of task names is costly to compress and store at every checkpoint. So a running
 * recording stores the list seldom, and between times adds lines to the option ID_RECENT_NAMES.
 * A line there replaces all earlier ones for its pid. A finished file has no such option.
 */
#pragma once

#include "format/metadata.h"

/* Takes over @list, as the whole of the names. */
void metadata_set_names(struct metadata *metadata, struct buf *list);
/* Whether @lines can be added as recent names. If not, it is time to store the whole list. */
bool metadata_has_room_for_names(const struct metadata *metadata, const struct buf *lines);
/* Brings @list up to date with @recent, which may be NULL. Each pid is then listed once. */
must_check struct error *recent_names_merge(const struct trace_option *recent, struct buf *list);
