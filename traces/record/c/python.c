/* Python's own lines, and the exception that ends a program. The interpreter's functions are looked
 * up by name, and its structures are never read, so this holds for any CPython from 3.9 on. */

#define PYTHON(result, name, ...) ((result(*)(__VA_ARGS__))ONCE(dlsym(RTLD_DEFAULT, #name)))

enum { MOST_SCRIPT_FRAMES = 16 };

typedef struct python_object *object;

static void drop_object(object o) { PYTHON(void, Py_DecRef, object)(o); }

static object attribute(object o, const char *name) {
    return o ? PYTHON(object, PyObject_GetAttrString, object, const char *)(o, name) : NULL;
}

/* take_text drops the object. */
static const char *take_text(object o, char *text, size_t room) {
    object string = o ? PYTHON(object, PyObject_Str, object)(o) : NULL;
    const char *utf8 = string ? PYTHON(const char *, PyUnicode_AsUTF8, object)(string) : NULL;
    snprintf(text, room, "%s", utf8 ? utf8 : "");
    drop_object(string), drop_object(o);
    PYTHON(void, PyErr_Clear, void)();
    return text;
}

struct code_names {
    char file[PATH_MAX], function[256];
};

static void name_code(struct code_names *names, object code) {
    char given[PATH_MAX];
    take_text(attribute(code, "co_filename"), given, sizeof given);
    if (!realpath(given, names->file)) strcpy(names->file, given);
    take_text(attribute(code, "co_name"), names->function, sizeof names->function);
}

/* script_site keeps the code alive, so that its address stays its own. */
static int script_site(object code, int line) {
    static struct table lines_of;
    struct table *lines = table_get(&lines_of, KEY(code));
    if (!lines) table_set(&lines_of, KEY(code), lines = zeroed(1, sizeof *lines)), PYTHON(void, Py_IncRef, object)(code);
    intptr_t id = (intptr_t)table_get(lines, line);
    if (id) return id;
    static struct code_names names;
    name_code(&names, code);
    put_text(&definition, F_PATH, names.file), put(&definition, F_NUMBER, line), put_text(&definition, F_WORD, names.function);
    put(&definition, F_SLOT, id = ++site_count);
    append_definition(R_SITE);
    table_set(lines, line, (void *)id);
    return id;
}

/* mpi4py has just let go of the interpreter's lock, so to take it again is only as if the call had come a moment later.
 * Other code may have gone on for long without it, and count on that. */
static bool may_enter_python(bool from_mpi4py) {
    if (!PYTHON(object, PyFrame_GetBack, object) || !PYTHON(int, Py_IsInitialized, void)()) return false;
    void *own = PYTHON(void *, PyGILState_GetThisThreadState, void)();
    if (!own || from_mpi4py || PYTHON(int, PyGILState_Check, void)()) return own;
    void *first = PYTHON(void *, PyInterpreterState_ThreadHead, void *)(PYTHON(void *, PyInterpreterState_Main, void)());
    return first == own && !PYTHON(void *, PyThreadState_Next, void *)(own);
}

static void post_exception(object type, object value, object traceback);

/* The interpreter keeps an uncaught exception in the module sys, and is gone by the time that mpi4py finalizes. */
static object on_python_exit(object self, object unused) {
    object (*of_sys)(const char *) = PYTHON(object, PySys_GetObject, const char *);
    (void)self, (void)unused;
    if (of_sys("last_value")) post_exception(of_sys("last_type"), of_sys("last_value"), of_sys("last_traceback"));
    return PYTHON(object, Py_BuildValue, const char *, ...)("");
}

static void watch_for_exception(void) {
    enum { METH_NOARGS = 4 };
    static struct {
        const char *name;
        object (*function)(object, object);
        int flags;
        const char *doc;
    } method = {"rndv", on_python_exit, METH_NOARGS, NULL};
    object atexit = PYTHON(object, PyImport_ImportModule, const char *)("atexit");
    object function = atexit ? PYTHON(object, PyCFunction_NewEx, void *, object, object)(&method, NULL, NULL) : NULL;
    if (function) drop_object(PYTHON(object, PyObject_CallMethod, object, const char *, const char *, ...)(atexit, "register", "O", function));
    drop_object(function), drop_object(atexit);
    PYTHON(void, PyErr_Clear, void)();
}

static int take_script_sites(int *ids) {
    object frame = PYTHON(object, PyEval_GetFrame, void)();
    int count = 0;
    PYTHON(void, Py_IncRef, object)(frame);
    while (frame && count < MOST_SCRIPT_FRAMES) {
        object code = PYTHON(object, PyFrame_GetCode, object)(frame), outer = PYTHON(object, PyFrame_GetBack, object)(frame);
        lock();
        ids[count++] = script_site(code, PYTHON(int, PyFrame_GetLineNumber, object)(frame));
        unlock();
        drop_object(code), drop_object(frame), frame = outer;
    }
    drop_object(frame);
    return count;
}

/* put_script is called without the recorder's lock, which a thread that has the interpreter's may be waiting for. */
APART static void put_script(struct draft *d, bool from_mpi4py) {
    static bool watches;
    int ids[MOST_SCRIPT_FRAMES], program_errno = errno;
    object raised[3];
    if (!may_enter_python(from_mpi4py)) return;
    int state = PYTHON(int, PyGILState_Ensure, void)();
    /* Looking at a frame allocates, and a collection would run the program's finalizers. */
    bool collects = PYTHON(int, PyGC_Disable, void) && PYTHON(int, PyGC_Disable, void)();
    PYTHON(void, PyErr_Fetch, object *, object *, object *)(&raised[0], &raised[1], &raised[2]);
    if (!watches) watches = true, watch_for_exception();
    int count = take_script_sites(ids);
    PYTHON(void, PyErr_Restore, object, object, object)(raised[0], raised[1], raised[2]);
    if (collects) PYTHON(int, PyGC_Enable, void)();
    PYTHON(void, PyGILState_Release, int)(state);
    for (int i = 0; i < count; i++) put(d, F_SCRIPT, ids[i]);
    errno = program_errno;
}
