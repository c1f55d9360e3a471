#include "viewer/routes.h"

#include "viewer/answers.h"
#include "viewer/control.h"
#include "viewer/web_files.h"

#define QUESTIONS "api/"
#define CONTROL QUESTIONS "control"

enum {
	OK = 200,
	BAD_REQUEST = 400,
	FORBIDDEN = 403,
	NOT_FOUND = 404,
	WRONG_METHOD = 405
};

static void *make_first_flame(void *session)
{
	return answers_make(answer_flame, session, "", NULL);
}

void routes_init(struct routes *routes, struct viewer_session *session)
{
	*routes = (struct routes){ .session = session, .first_revision = session->revision };
	if (!session->setup.starts_with_difference)
		routes->head_start = g_thread_try_new("flame", make_first_flame, session, NULL);
}

static void end_head_start(struct routes *routes)
{
	if (routes->head_start)
		routes->first_flame = g_thread_join(g_steal_pointer(&routes->head_start));
}

void routes_deinit(struct routes *routes)
{
	end_head_start(routes);
	g_bytes_unref(routes->first_flame);
}

static struct http_reply serve_file(const char *name)
{
	const char *text = web_files_find(name);
	if (!text)
		return http_refuse(NOT_FOUND, "there is no such page");
	const char *type = g_str_has_suffix(name, ".js")    ? "text/javascript; charset=utf-8"
			   : g_str_has_suffix(name, ".css") ? "text/css; charset=utf-8"
							    : "text/html; charset=utf-8";
	return (struct http_reply){ OK, type, g_bytes_new_static(text, strlen(text)) };
}

static struct http_reply serve_answer(struct routes *routes, const char *name,
				      const char *parameters)
{
	answer_function *answer = answers_find(name);
	if (!answer)
		return http_refuse(NOT_FOUND, "there is no such question");
	g_autoptr(GError) error = NULL;
	end_head_start(routes);
	bool is_ready = routes->first_flame && answer == answer_flame &&
			!(parameters && *parameters) &&
			routes->session->revision == routes->first_revision;
	GBytes *body = is_ready ? g_steal_pointer(&routes->first_flame)
				: answers_make(answer, routes->session, parameters, &error);
	return body ? (struct http_reply){ OK, "application/octet-stream", body }
		    : http_refuse(BAD_REQUEST, error->message);
}

static struct http_reply serve_control(const struct viewer_session *session, const char *order)
{
	if (!session->setup.has_control)
		return http_refuse(FORBIDDEN, "this viewer was started without --control");
	const char *folder = session->setup.paths[0];
	g_autoptr(GError) error = NULL;
	if (order && !control_obey(folder, order, &error))
		return http_refuse(BAD_REQUEST, error->message);
	g_autoptr(json_t) state = control_describe(folder);
	char *text = json_dumps(state, 0);
	return (struct http_reply){ OK, "application/json", g_bytes_new_take(text, strlen(text)) };
}

struct http_reply routes_handle(void *context, const struct http_request *request)
{
	struct routes *routes = context;
	if (g_str_equal(request->path, CONTROL))
		return serve_control(routes->session, request->body);
	if (request->body)
		return http_refuse(WRONG_METHOD, "use GET");
	if (g_str_has_prefix(request->path, QUESTIONS))
		return serve_answer(routes, request->path + strlen(QUESTIONS), request->query);
	return serve_file(*request->path ? request->path : "index.html");
}
