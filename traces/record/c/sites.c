/* Call sites, as module and offset. The merge turns them into lines. */

struct site {
    int id; /* 0 inside a language binding, whose caller is the site */
    bool in_python, in_mpi4py;
};

static struct table sites;
static int site_count;
static int64_t defined_bytes; /* of sites and frames */

static bool is_named(const char *path, const char *prefix) {
    const char *slash = strrchr(path, '/');
    return !strncmp(slash ? slash + 1 : path, prefix, strlen(prefix));
}

static bool is_binding(const char *path) {
    static const char *const prefixes[] = {"libmpi_mpifh", "libmpi_usempi", "libmpi_cxx", "libmpichfort", "libmpichcxx", "libmpifort", "libmpicxx"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (is_named(path, prefixes[i])) return true;
    return false;
}

/* A place is an address within a program or a shared library. */
struct place {
    const char *module; /* NULL if there is none; empty for the program */
    uintptr_t offset;
    const unsigned char *build_id;
    size_t build_id_size;
};

static void find_build_id(struct place *place, const struct dl_phdr_info *module, const ElfW(Phdr) *segment) {
    const unsigned char *at = (const void *)(module->dlpi_addr + segment->p_vaddr), *end = at + segment->p_memsz;
    while (segment->p_align <= 4 && at + sizeof(ElfW(Nhdr)) <= end) {
        const ElfW(Nhdr) *head = (const void *)at;
        const unsigned char *name = at + sizeof *head, *body = name + (head->n_namesz + 3) / 4 * 4;
        at = body + (head->n_descsz + 3) / 4 * 4;
        if (at <= end && head->n_type == NT_GNU_BUILD_ID && head->n_namesz == 4 && !memcmp(name, "GNU", 4))
            place->build_id = body, place->build_id_size = head->n_descsz;
    }
}

/* The place's offset is the address itself until its module is found. */
static int locate_if_within(struct dl_phdr_info *module, size_t size, void *data) {
    struct place *place = data;
    uintptr_t offset = place->offset - module->dlpi_addr;
    const ElfW(Phdr) *first = module->dlpi_phdr, *end = first + module->dlpi_phnum, *s = first;
    (void)size;
    while (s < end && (s->p_type != PT_LOAD || offset - s->p_vaddr >= s->p_memsz)) s++;
    if (s == end) return false;
    place->module = module->dlpi_name, place->offset = offset;
    for (s = first; s < end; s++)
        if (s->p_type == PT_NOTE) find_build_id(place, module, s);
    return true;
}

static struct place locate(void *address) {
    struct place place = {.offset = KEY(address)};
    dl_iterate_phdr(locate_if_within, &place);
    return place;
}

static const char *path_of(const struct place *place, char path[PATH_MAX]) {
    return realpath(*place->module ? place->module : "/proc/self/exe", path) ? path : place->module;
}

static void put_place(struct site *site, const struct place *place) {
    char room[PATH_MAX];
    const char *path = path_of(place, room);
    site->in_python = is_named(path, "python") || is_named(path, "libpython"), site->in_mpi4py = strstr(path, "/mpi4py/");
    put_text(&definition, F_NAME, path);
    put(&definition, F_OFFSET, place->offset);
    if (place->build_id) put_bytes(&definition, F_BUILD_ID, place->build_id, place->build_id_size);
}

APART static struct site *define_site(void *return_address) {
    struct site *site = zeroed(1, sizeof *site);
    table_set(&sites, KEY(return_address), site);
    /* One byte back is within the call instruction, and so on its line. */
    struct place place = locate((char *)return_address - 1);
    if (place.module && is_binding(place.module)) return site;
    if (place.module) put_place(site, &place), put(&definition, F_ADDRESS, KEY(return_address) - 1);
    put(&definition, F_SLOT, site->id = ++site_count);
    defined_bytes += definition.size;
    append_definition(R_SITE);
    return site;
}

static struct site *site_at(void *return_address) {
    struct site *site = table_get(&sites, KEY(return_address));
    return site ? site : define_site(return_address);
}
