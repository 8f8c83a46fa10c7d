/* A file of one CPU's raw pages that a killed recorder left. */
#pragma once

#include "base/notice.h"
#include "format/page-writer.h"

struct page_file {
	const char *path; /* for messages */
	int fd;
	bool may_be_ring; /* then its oldest page is where time goes back */
	const struct notifier *notifier;
};

/* Copies it all, oldest first, and ends @out. Damage is reported, and sets *@is_damaged. */
must_check struct error *page_file_copy(const struct page_file *file, struct page_writer *out,
					bool *is_damaged);
