/* bin/tfbell of the tarball. A program can name its loader only by an absolute path, so this static
 * one finds the folder that it was unpacked in, and runs the real program with the loader there. */
#include <err.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static const char *const system_authorities[] = {
    "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Alpine */
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Red Hat, Fedora, Amazon */
    "/etc/pki/tls/certs/ca-bundle.crt",                  /* the same, by its older name */
    "/etc/ssl/ca-bundle.pem",                            /* SUSE */
    "/etc/ssl/cert.pem",
    NULL,
};

static char *join(const char *first, const char *second)
{
    char *both;
    if (asprintf(&both, "%s%s", first, second) < 0)
        err(1, "cannot start");
    return both;
}

/* The mark tells gateway/base/child.c to keep the variable from Terraform and the agent, whose own
 * C library must not load these modules. */
static void set_default(const char *name, const char *value)
{
    const char *given = getenv(name);
    if (given && *given)
        return;
    if (setenv(name, value, 1) != 0 || setenv(join("TFBELL_BUNDLED_", name), "1", 1) != 0)
        err(1, "cannot set %s", name);
}

static const char *find_authorities(const char *home)
{
    for (const char *const *path = system_authorities; *path; path++)
        if (access(*path, R_OK) == 0)
            return *path;
    return join(home, "/share/ca-certificates.crt");
}

int main(int argc, char **argv)
{
    /* Unlike /proc/self/exe, AT_EXECFN is there in an empty root. */
    char *self = realpath((const char *)getauxval(AT_EXECFN), NULL);
    if (!self)
        err(1, "cannot find its own folder");
    const char *home = dirname(dirname(self));
    if (strpbrk(home, ":;"))
        errx(1, "cannot load libraries from %s, as that path has a colon or a semicolon", home);

    set_default("GCONV_PATH", join(home, "/lib/gconv"));
    set_default("SSL_CERT_FILE", find_authorities(home));
    if (access("/usr/share/zoneinfo/Europe/London", R_OK) != 0)
        set_default("TZDIR", join(home, "/share/zoneinfo"));

    /* lib/tfbell is the loader, under the name that the process should have. */
    char *loader[] = {join(home, "/lib/tfbell"), "--inhibit-cache", "--library-path",
                      join(home, "/lib"), join(home, "/libexec/tfbell")};
    char **arguments = malloc(sizeof loader + (size_t)argc * sizeof *argv);
    if (!arguments)
        err(1, "cannot start");
    memcpy(mempcpy(arguments, loader, sizeof loader), argv + 1, (size_t)argc * sizeof *argv);
    execv(arguments[0], arguments);
    err(1, "cannot run %s (bin/tfbell needs the folders that came with it)", arguments[0]);
}
