#include "session/control/client.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/nearest.h"

#define USERS_FOLDER "/run/user"

/* The caller's own comes first. */
static struct error *list_folders(struct folder *folders)
{
	auto_folder struct folder users = { 0 };
	auto_buf struct buf path = { 0 };

	control_folder(geteuid(), &path);
	TRY(buf_check(&path));
	TRY(folder_add(folders, buf_string(&path)));
	if (geteuid() || access(USERS_FOLDER, F_OK))
		return NULL;
	TRY(folder_list(AT_FDCWD, USERS_FOLDER, "[1-9]*", &users));
	array_for_each(user, &users.names) {
		control_folder(strtoul(*user, NULL, 10), &path);
		TRY(buf_check(&path));
		TRY(folder_add(folders, buf_string(&path)));
	}
	return NULL;
}

static struct error *dial(const char *folder, const char *name, int *fd, pid_t *pid)
{
	struct sockaddr_un address;

	TRY(control_address(folder, name, &address));
	return control_dial(&address, fd, pid);
}

/* A folder that cannot be read has none. */
static struct error *list_sockets(const char *folder, struct folder *alive, struct folder *dead)
{
	auto_folder struct folder files = { 0 };

	error_free(folder_list(AT_FDCWD, folder, "*" CONTROL_SUFFIX, &files));
	array_for_each(file, &files.names) {
		auto_free char *name = strndup(*file, strlen(*file) - strlen(CONTROL_SUFFIX));
		auto_close int fd = -1;
		pid_t pid;

		if (!name)
			return error_nomem();

		auto_error struct error *err = dial(folder, name, &fd, &pid);

		if ((!err || error_errno(err) == EAGAIN) && !folder_has(alive, name))
			TRY(folder_add(alive, name));
		else if (err && error_errno(err) == ECONNREFUSED)
			TRY(folder_add(dead, *file));
	}
	return NULL;
}

struct error *control_list(struct folder *names)
{
	auto_folder struct folder folders = { 0 };
	auto_folder struct folder dead = { 0 };

	TRY(list_folders(&folders));
	array_for_each(folder, &folders.names)
		TRY(list_sockets(*folder, names, &dead));
	folder_sort(names);
	return NULL;
}

bool control_sweep(void)
{
	auto_folder struct folder alive = { 0 };
	auto_folder struct folder dead = { 0 };
	auto_buf struct buf path = { 0 };

	control_folder(geteuid(), &path);

	auto_close int dir = open(buf_string(&path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	/* A session holds this lock while it makes its socket. */
	if (dir < 0 || TEMP_FAILURE_RETRY(flock(dir, LOCK_EX)))
		return false;
	error_free(list_sockets(path.data, &alive, &dead));
	array_for_each(file, &dead.names)
		unlinkat(dir, *file, 0);
	return dead.names.count;
}

static struct error *explain_absence(const char *name)
{
	auto_folder struct folder names = { 0 };
	struct nearest nearest = { .typed = name };

	TRY(control_list(&names));
	array_for_each(other, &names.names)
		nearest_offer(&nearest, *other);

	struct error *err = error_os(ESRCH, "there is no session %s", name);

	if (nearest.count)
		return nearest_advise(&nearest, err);
	return error_advise(err, geteuid() ? "root's sessions need sudo"
					   : "'flyrec session list' shows those that there are");
}

struct error *control_connect(struct control_client *client, const char *name)
{
	auto_folder struct folder folders = { 0 };

	*client = (struct control_client){ -1 };
	snprintf(client->name, sizeof(client->name), "%s", name);
	TRY(list_folders(&folders));
	array_for_each(folder, &folders.names) {
		struct error *err = dial(*folder, name, &client->fd, &client->pid);

		if (!err || (error_errno(err) != ENOENT && error_errno(err) != ECONNREFUSED))
			return err;
		error_free(err);
	}
	return explain_absence(name);
}

void control_disconnect(struct control_client *client)
{
	fd_leave_scope(&client->fd);
	client->fd = -1;
}

static struct error *put_path(struct control_packet *request, const char *path)
{
	auto_free char *folder = *path == '/' ? NULL : getcwd(NULL, 0);

	if (*path != '/' && !folder)
		return error_os(errno, "find the current folder");
	if (strlen(path) + (folder ? strlen(folder) + 1 : 0) >= PATH_MAX)
		return error_os(ENAMETOOLONG, "%s", path);
	control_put(request, "path", "%s%s%s", folder ? folder : "", folder && folder[1] ? "/" : "",
		    path);
	return NULL;
}

static struct error *exchange(struct control_client *client, const struct control_packet *request,
			      int timeout_ms, struct control_packet *reply)
{
	struct pollfd watch = { client->fd, POLLIN };
	auto_error struct error *err = control_send(client->fd, request, 0);

	/* One that has hung up may have said why first. */
	if (err && error_errno(err) != EPIPE && error_errno(err) != ECONNRESET)
		return take_ptr(&err);

	int ready = TEMP_FAILURE_RETRY(poll(&watch, 1, timeout_ms));

	if (ready <= 0) {
		/* Its late reply would be taken for that of the next call. */
		err = error_first(error_os(ready ? errno : ETIMEDOUT, "it does not answer"),
				  take_ptr(&err));
		control_disconnect(client);
		return take_ptr(&err);
	}
	TRY(control_receive(client->fd, reply, 0));
	if (!reply->size)
		return error_os(ESRCH, "it ended before it answered");

	const char *refusal = control_get(reply, "error");

	return refusal ? error_new(ERR_OS, "%s", refusal) : NULL;
}

struct error *control_call(struct control_client *client, enum control_verb verb, const char *path,
			   int timeout_ms, struct control_packet *reply)
{
	struct control_packet request;

	request.size = reply->size = 0;
	control_put(&request, "verb", "%s", control_verbs[verb]);
	if (path)
		TRY(put_path(&request, path));
	return error_wrap(exchange(client, &request, timeout_ms, reply), "session %s",
			  client->name);
}
