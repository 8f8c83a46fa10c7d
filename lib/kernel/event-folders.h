/* The folders under a buffer's events/, in the kernel's order, which is that of trace-cmd's lists.
 */
#pragma once

#include "base/folder.h"

must_check struct error *event_folders_list_systems(int dir, struct folder *out);
/* Adds none if the @system has gone meanwhile. */
must_check struct error *event_folders_list_events(int dir, const char *system, struct folder *out);
