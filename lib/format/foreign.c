// SPDX-License-Identifier: MIT
#include "format/foreign.h"

#include <regex.h>
#include <string.h>

#include "base/strf.h"

#define MOST_EXAMINED 4096
/* Field 1 of perfetto.protos.Trace, with a length. */
#define PERFETTO_PACKET_TAG 0x0a

struct foreign_kind {
	const char *what;
	const char *advice;
};

static const struct foreign_kind perf_data = {
	"a perf.data file", "read it with 'perf report' or 'perf script', or record again with "
			    "'flyrec record --sample'"
};
static const struct foreign_kind ftrace_text = {
	"ftrace's text, as in the kernel's 'trace' file or a report",
	"read it with a pager or at ui.perfetto.dev. flyrec needs the binary file that "
	"'flyrec record' or 'flyrec extract' writes"
};
static const struct foreign_kind perfetto = {
	"a Perfetto trace", "open it at ui.perfetto.dev, or with Perfetto's trace_processor"
};
static const struct foreign_kind chrome_json = { "a trace in Chrome's JSON format",
						 "open it at ui.perfetto.dev" };
static const struct foreign_kind tar = {
	"a tar archive", "extract the trace, or pipe it: tar -xOf ARCHIVE NAME | flyrec report -"
};
static const struct foreign_kind zip = {
	"a zip archive", "extract the trace, or pipe it: unzip -p ARCHIVE NAME | flyrec report -"
};
static const struct foreign_kind seven_zip = { "a 7-Zip archive",
					       "extract the trace with '7z x' first" };
static const struct foreign_kind bzip2 = {
	"a bzip2 archive", "unpack it, or pipe it: bzip2 -dc FILE | flyrec report -"
};
static const struct foreign_kind lz4 = { "an lz4 archive",
					 "unpack it, or pipe it: lz4 -dc FILE | flyrec report -" };
static const struct foreign_kind web_page = {
	"a web page", "if it was downloaded, check the link, and whether it needs a login"
};
static const struct foreign_kind parquet = { "a Parquet file",
					     "read it with DuckDB, pyarrow or Spark" };

static const struct signature {
	const struct foreign_kind *kind;
	const char *bytes;
	size_t offset;
} signatures[] = {
	{ &tar, "ustar", 257 },
	{ &perf_data, "PERFILE2" },
	{ &perf_data, "2ELIFREP" },
	{ &perf_data, "PERFFILE" },
	{ &zip, "PK\3\4" },
	{ &zip, "PK\5\6" },
	{ &seven_zip, "7z\xbc\xaf\x27\x1c" },
	{ &bzip2, "BZh" },
	{ &lz4, "\x04\x22\x4d\x18" },
	{ &parquet, "PAR1" },
};

/* Each is looked for in every line. */
static const struct pattern {
	const struct foreign_kind *kind;
	const char *regex;
} patterns[] = {
	{ &web_page, "^ *<(!doctype html|html)" },
	{ &chrome_json, "\"traceEvents\" *:" },
	{ &ftrace_text, "^(# tracer: |cpus=[0-9]+$|CPU [0-9]+ is empty$)" },
	/* An event, as in trace_pipe: "bash-12 (   12) [003] d..2. 5.000001: ". */
	{ &ftrace_text, "-[0-9]+ +(\\([-0-9 ]+\\) +)?\\[[0-9]+\\] .*[0-9]: " },
	/* function_graph's: " 3)   0.120 us    |  schedule();". */
	{ &ftrace_text, "^ *[0-9]+\\) .* us +\\| " },
	/* A latency tracer's: "  <idle>-0       3d.h2.   12us+: ". */
	{ &ftrace_text, "-[0-9]+ +[0-9]+[.a-z][.a-z0-9]{3,} +[0-9]+us[ +!#*@$]: " },
};

static const struct foreign_kind *find_by_signature(const uint8_t *head, size_t len)
{
	for (const struct signature *s = signatures; s < signatures + ARRAY_SIZE(signatures); s++)
		if (len >= s->offset + strlen(s->bytes) &&
		    !memcmp(head + s->offset, s->bytes, strlen(s->bytes)))
			return s->kind;
	return NULL;
}

static bool text_matches(const char *text, const char *pattern)
{
	regex_t regex;

	if (regcomp(&regex, pattern, REG_EXTENDED | REG_ICASE | REG_NEWLINE | REG_NOSUB))
		return false;

	bool matches = !regexec(&regex, text, 0, NULL, 0);

	regfree(&regex);
	return matches;
}

static const struct foreign_kind *find_by_text(const uint8_t *head, size_t len)
{
	auto_free char *text = strndup((const char *)head, len);

	for (size_t i = 0; text && i < ARRAY_SIZE(patterns); i++)
		if (text_matches(text, patterns[i].regex))
			return patterns[i].kind;
	return NULL;
}

static bool is_binary(const uint8_t *head, size_t len)
{
	for (size_t i = 0; i < len; i++)
		if (head[i] < '\t')
			return true;
	return false;
}

/* The format has no signature: it is one packet after another. Its tag is also a newline. */
static bool is_perfetto(const uint8_t *head, size_t len)
{
	for (uint64_t at = 0; at < len;) {
		uint64_t size = 0;
		bool has_more = true;

		if (head[at++] != PERFETTO_PACKET_TAG)
			return false;
		for (int shift = 0; has_more && at < len; shift += 7) {
			if (shift > 21)
				return false;
			size |= (uint64_t)(head[at] & 0x7f) << shift;
			has_more = head[at++] & 0x80;
		}
		at += size;
	}
	return is_binary(head, len);
}

bool starts_foreign(const void *head, size_t len)
{
	len = MIN(len, MOST_EXAMINED);
	return find_by_signature(head, len) || find_by_text(head, len);
}

struct error *foreign_file_error(const void *head, size_t len, const char *packing)
{
	len = MIN(len, MOST_EXAMINED);

	const struct foreign_kind *kind =
		find_by_signature(head, len)
			?: (is_perfetto(head, len) ? &perfetto : find_by_text(head, len));
	struct short_text packed = packing ? strf(" (packed with %s)", packing) : strf("%s", "");

	if (kind)
		return error_new(ERR_DAMAGED, "not a trace.dat file, but %s%s; %s", kind->what,
				 packed.text, kind->advice);
	return error_new(
		ERR_DAMAGED,
		"not a trace.dat file%s; flyrec reads what 'flyrec record' and trace-cmd write",
		packed.text);
}
