#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "profile/secrets.h"
#include "recording/tasks.h"

/* Words, with | between them. V stands for the secret. */
static const char *const secret_forms[] = {
	"--password|V",
	"--password=V",
	"-password|V",
	"--db-passwd|V",
	"--token|V",
	"--api-key|V",
	"--apiKey=V",
	"--client_secret=V",
	"--secret|V",
	"--secret-access-key|V",
	"-storepass|V",
	"-Dx.password=V",
	"-Djavax.net.ssl.keyStorePassword=V",
	"env|X_TOKEN=V",
	"env|PGPASSWORD=V",
	"env|MYSQL_PWD=V",
	"env|AWS_SECRET_ACCESS_KEY=V",
	"env|DB_PASSWORD_PROD=V",
	"--env=API_KEY=V",
	"-H|Authorization: Bearer V",
	"--header=Authorization: Basic V",
	"-H|X-Api-Key:V",
	"-H|Cookie: a=V",
	"/usr/bin/mysql|-uroot|-pV",
	"curl|-u|alice:V",
	"curl|-sSu|alice:V",
	"curl|-ualice:V",
	"curl|--user|alice:V",
	"sshpass|-p|V",
	"redis-cli|-a|V",
	"docker|login|-p|V",
	"Server=db;Password=V;Database=shop",
};

/* Here a value cannot hold just any character. */
static const char *const plain_secret_forms[] = {
	"postgres://alice:V@db:5432/shop",
	"--url=https://alice@example.org:V@host/a@b",
	"redis://:V@cache",
	"amqp://alice:a/V#b@queue/",
	"alice:V@tcp(db:3306)/shop",
	"host=db password=V user=alice",
	"host=db password = 'V V' user=alice",
	"https://host/path?a=1&access_token=V&b=2",
	"-d|user=alice&password=V",
	"-d|{\"user\": \"alice\", \"password\": \"V\"}",
	"-d|{\"token\":\"V\"}",
	"-o|username=alice,password=V,ro",
	"git|-c|http.extraHeader=Authorization: Bearer V",
	"python3|-c|connect(host='db', password='V')",
	"-e|CREATE USER a IDENTIFIED BY 'V'",
	"aws|configure|set|aws_secret_access_key|V",
	"worker --token V --queue mail",
	"curl|-H|Authorization:|Bearer|V",
	"https://ghp_V0123456789abcdef@host/",
};

static const char *const harmless_forms[] = {
	"--max-tokens|5",
	"--max-token|5",
	"--password-file|/etc/shop",
	"--password-stdin|registry",
	"--no-password|shop",
	"--password|--host|db",
	"--password|-h|db",
	"--tokenizer=bpe",
	"--token-limit=9",
	"--secret-name|shop",
	"env|PWD=/home/alice|TOKENIZERS_PARALLELISM=false",
	"sort|--key=2|--sort-key|name",
	"ffmpeg|-pass|2|--bypass|cache",
	"grep|password|notes.txt",
	"mkdir|-p|folder|-pv",
	"docker|run|--user|1000:1000|-u|0:0|secret:latest",
	"http://host:8080/a@b|http://[::1]:80/c@d|ssh://git@host:22/e",
	"--auth=trust",
	"it's a \"plain\" text; of words",
	"--password=",
};

static void add_words(GPtrArray *words, const char *form, const char *secret)
{
	g_auto(GStrv) parts = g_strsplit(form, "|", -1);
	for (char **part = parts; *part; part++) {
		GString *word = g_string_new(*part);
		g_string_replace(word, "V", secret, 0);
		g_ptr_array_add(words, g_string_free(word, false));
	}
}

/* As it is stored when it runs inside `depth` shells. */
static char *store(GPtrArray *words, int depth)
{
	g_autoptr(GPtrArray) outer = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < words->len; i++)
		g_ptr_array_add(outer,
				depth ? g_shell_quote(words->pdata[i]) : g_strdup(words->pdata[i]));
	g_ptr_array_add(outer, NULL);
	if (!depth)
		return tasks_quote_command((char **)outer->pdata);
	g_autofree char *script = g_strjoinv(" ", (char **)outer->pdata);
	g_ptr_array_set_size(outer, 0);
	add_words(outer, "sh|-c|cd /tmp && V", script);
	return store(outer, depth - 1);
}

#define PICK(random, list) (list)[g_rand_int_range(random, 0, G_N_ELEMENTS(list))]

static void secrets_go_and_the_rest_stays(void **state)
{
	static const char *const oddities[] = { "",  " ", "'", "\"", "\\", "$", ";", "&",
						"@", ":", "/", "#",  ",",  "(", "é", "%" };
	g_autoptr(GRand) random = g_rand_new_with_seed(15);
	for (int round = 0; round < 5000; round++) {
		bool is_plain = g_rand_boolean(random);
		g_autofree char *secret =
			g_strdup_printf("Zq%sZq%sZq", is_plain ? "" : PICK(random, oddities),
					is_plain ? "" : PICK(random, oddities));
		g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
		add_words(words, "./first", "");
		add_words(words, PICK(random, harmless_forms), "V");
		add_words(words,
			  is_plain ? PICK(random, plain_secret_forms) : PICK(random, secret_forms),
			  secret);
		add_words(words, "last", "");
		g_autofree char *stored = store(words, g_rand_int_range(random, 0, 3));
		if (strstr(stored, "Zq") || !strstr(stored, "./first") || !strstr(stored, "last"))
			fail_msg("%s gave %s", secret, stored);
		g_autofree char *again = secrets_mask(stored);
		assert_string_equal(again, stored);
	}
}

static void look_alikes_stay(void **state)
{
	for (size_t i = 0; i < G_N_ELEMENTS(harmless_forms) * 3; i++) {
		g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
		add_words(words, harmless_forms[i / 3], "V");
		g_autofree char *stored = store(words, i % 3);
		if (strstr(stored, SECRETS_MASK))
			fail_msg("%s", stored);
	}
}

static void only_the_value_is_masked(void **state)
{
	static const char *const cases[][2] = {
		{ "a --token b c", "a --token *** c" },
		{ "a --password='b c' d", "a --password=*** d" },
		{ "sh -c 'X_TOKEN=b ./a \"$c\" | wc'", "sh -c 'X_TOKEN=*** ./a \"$c\" | wc'" },
		{ "a 'password=b host=c'", "a 'password=*** host=c'" },
		{ "a 'https://b:c@d/?token=e&f=g'", "a 'https://b:***@d/?token=***&f=g'" },
		{ "curl -H 'Authorization: Bearer b' c", "curl -H 'Authorization: Bearer ***' c" },
		{ "mysql -p shop -P3306; mkdir -pv a", "mysql -p shop -P3306; mkdir -pv a" },
		{ "sshpass -p a ssh -p 22 b", "sshpass -p *** ssh -p 22 b" },
		{ "a --token 'cut sho...", "a --token ***" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *masked = secrets_mask(cases[i][0]);
		assert_string_equal(masked, cases[i][1]);
	}
}

static void a_password_at_the_limit_is_not_left_in_part(void **state)
{
	for (size_t length = 4060; length < 4100; length++) {
		g_autofree char *filler = g_strnfill(length, 'a');
		g_autofree char *stored =
			tasks_quote_command((char *[]){ filler, "db://u:ZqZqZqZqZqZq@host", NULL });
		assert_null(strchr(stored, 'Z'));
	}
}

static void commands_are_reduced_to_their_programs(void **state)
{
	static const char *const cases[][2] = {
		{ "./server --port 80", "./server" },
		{ "A=1 B='2 3' /bin/server x", "/bin/server" },
		{ "'/opt/my tools/server' x", "'/opt/my tools/server'" },
		{ "'postgres: alice shop idle'", "postgres" },
		{ "'/bin/server --root /srv/server'", "/bin/server" },
		{ "server;x", "server" },
		{ "pid 12,13", "pid 12,13" },
		{ "pid 12 x", "pid" },
		{ "A=1", "" },
		{ "", "" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		AUTO(profile) profile = profile_new();
		profile_add_run(profile, (struct run){ .command = cases[i][0] });
		profile_add_process(profile,
				    (struct process){ .name = "server", .command = "server x" });
		profile_add_note(profile, (struct note){ .text = "It ran server x." });
		profile_add_setting(profile,
				    (struct setting){ .name = "comment", .value = "ran: a x" });
		profile_hide_arguments(profile);
		assert_string_equal(profile_run(profile, 1)->command, cases[i][1]);
		assert_string_equal(profile_process(profile, 1)->command, "server");
		assert_string_equal(profile_note(profile, 1)->text, "It ran server.");
		assert_string_equal(profile_setting(profile, 1)->value, SECRETS_MASK);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(secrets_go_and_the_rest_stays),
		cmocka_unit_test(look_alikes_stay),
		cmocka_unit_test(only_the_value_is_masked),
		cmocka_unit_test(a_password_at_the_limit_is_not_left_in_part),
		cmocka_unit_test(commands_are_reduced_to_their_programs),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
