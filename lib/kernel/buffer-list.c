#include "kernel/buffer-list.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/file.h>

/* "flyrec-", the name of a journal, and perhaps a purpose. */
#define OWN_INSTANCES "flyrec-[0-9]*-[0-9a-f]*"

struct short_path buffer_title(const char *name)
{
	return *name ? short_path("the instance %s", name) : short_path("the top buffer");
}

bool buffer_is_held(const struct tracing *tracing, const char *name)
{
	struct short_path path = *name ? short_path("instances/%s", name) : short_path(".");
	auto_close int dir = openat(tracing->dir, path.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return dir >= 0 && flock(dir, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
}

struct error *buffer_list_instances(const struct tracing *tracing, struct folder *out)
{
	TRY(folder_list(tracing->dir, "instances", "*", out));
	TRY(folder_list(tracing->dir, "instances", ".[!.]*", out));
	TRY(folder_list(tracing->dir, "instances", "..?*", out));
	folder_sort(out);
	return NULL;
}

struct error *buffer_check_exists(const struct tracing *tracing, const char *name)
{
	auto_folder struct folder instances = { 0 };
	auto_buf struct buf names = { 0 };

	TRY(instance_check_name(name));
	if (instance_exists(tracing, name))
		return NULL;
	TRY(buffer_list_instances(tracing, &instances));
	array_for_each(each, &instances.names)
		buf_printf(&names, "%s%s", names.len ? ", " : "", *each);
	return error_new(ERR_USAGE, "there is no instance '%s'%s%s", name,
			 names.len ? ", only " : ", nor any other", buf_string(&names));
}

static struct error *add_once(struct folder *out, const char *name)
{
	return folder_has(out, name) ? NULL : folder_add(out, name);
}

struct error *buffer_list_chosen(struct tracing *tracing, const struct buffer_choice *choice,
				 struct folder *out)
{
	auto_folder struct folder instances = { 0 };

	if (choice->top || (!choice->all_instances && !choice->names.count))
		TRY(add_once(out, ""));
	array_for_each(name, &choice->names) {
		TRY(buffer_check_exists(tracing, *name));
		TRY(add_once(out, *name));
	}
	if (choice->all_instances)
		TRY(buffer_list_instances(tracing, &instances));
	array_for_each(name, &instances.names)
		if (fnmatch(OWN_INSTANCES, *name, 0) || !buffer_is_held(tracing, *name))
			TRY(add_once(out, *name));
	return NULL;
}
