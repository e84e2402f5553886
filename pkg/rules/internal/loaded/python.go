package loaded

import (
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/skein/skein/pkg/fspath"
)

const compiledFolder = "__pycache__"

var pythonImport = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)(?:^|[;:])[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*\)|[\w., \t*]+)`)
})

// addPython adds what a text in dir imports. top is the folder of the script that was started, where Python looks first.
func (c *Code) addPython(top, dir, text string) {
	if fspath.Inside(c.project, top) {
		c.add(c.pythonFolders, top)
		c.above[strings.ToLower(top)] = true
	}
	for _, match := range pythonImport().FindAllStringSubmatch(text, -1) {
		base, from := top, strings.TrimLeft(match[1], ".")
		if dots := len(match[1]) - len(from); dots > 0 {
			base = filepath.Join(dir, strings.Repeat("../", dots-1))
		}
		for item := range strings.SplitSeq(strings.Trim(match[2], "()"), ",") {
			name, _, _ := strings.Cut(strings.TrimSpace(item), " ")
			c.addModule(top, base, from+"."+name)
		}
	}
}

// addModule adds each module on the way to a name such as lib.checks, as far as there are packages of those names.
func (c *Code) addModule(top, dir, dotted string) {
	for name := range strings.FieldsFuncSeq(dotted, func(r rune) bool { return r == '.' || r == '*' }) {
		module := filepath.Join(dir, name)
		if fspath.Inside(c.project, module) && c.firstVisit(module, top) {
			c.add(c.modules, module)
			for _, file := range []string{module + ".py", module + "/__init__.py"} {
				if text := readText(file); fspath.Exists(file) {
					c.addPath(file)
					c.addPython(top, filepath.Dir(file), text)
				}
			}
		}
		if dir = module; !isFolder(dir) {
			return
		}
	}
}

// addEnvironmentOf adds the whole virtual environment of a program such as .venv/bin/python, which runs code from it at each start.
func (c *Code) addEnvironmentOf(program string) {
	environment := filepath.Dir(filepath.Dir(program))
	if filepath.Base(filepath.Dir(program)) == "bin" && fspath.Exists(program) && fspath.Exists(environment+"/pyvenv.cfg") {
		c.addPath(environment)
	}
}

// moduleOf gives the module that Python would take a file for: a/b for a/b.py, a/b/__init__.py or a/__pycache__/b.cpython-313.pyc.
func moduleOf(path string) (module string, ok bool) {
	if extension := filepath.Ext(path); extension != ".py" && extension != ".pyc" && extension != ".so" {
		return "", false
	}
	dir := strings.TrimSuffix(filepath.Dir(path), "/"+compiledFolder)
	name, _, _ := strings.Cut(filepath.Base(path), ".")
	if name == "__init__" {
		return dir, true
	}
	return dir + "/" + name, true
}

// holdsModule is also true for all of Python's own modules beside a script, since they import each other.
func (c *Code) holdsModule(module string) bool {
	return c.modules[module] || c.pythonFolders[filepath.Dir(module)] && pythonModules()[strings.TrimPrefix(filepath.Base(module), "_")]
}

// pythonModules has the names in sys.stdlib_module_names, less a leading underscore, and those that the library tries to import.
var pythonModules = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{}
	for name := range strings.FieldsSeq(`
		_future__ abc aifc aix_support annotationlib argparse array ast asynchat asyncio asyncore atexit audioop base64 bdb binascii
		bisect blake2 bootsubprocess builtins bz2 calendar cgi cgitb chunk cmath cmd code codecs codeop collections collections_abc
		colorize colorsys compat_pickle compileall compression concurrent configparser contextlib contextvars copy copyreg cprofile
		crypt csv ctypes curses curses_panel dataclasses datetime dbm decimal difflib dis distutils doctest elementtree email
		encodings ensurepip enum errno faulthandler fcntl filecmp fileinput fnmatch fractions frozen_importlib
		frozen_importlib_external ftplib functools gc gdbm genericpath getopt getpass gettext glob graphlib grp gzip hashlib heapq
		hmac html http imaplib imghdr imp importlib inspect io ipaddress itertools json keyword linecache locale logging lsprof lzma
		mailbox mailcap markupbase marshal math md5 mimetypes mmap modulefinder msi msilib msvcrt multibytecodec multiprocessing netrc
		nis nntplib nt ntpath nturl2path numbers opcode opcode_metadata operator optparse org os ossaudiodev osx_support overlapped
		pathlib pdb pickle pickletools pipes pkgutil platform plistlib poplib posix posixpath posixshmem posixsubprocess pprint
		profile pstats pty pwd py_abc py_compile py_warnings pyclbr pydatetime pydecimal pydoc pydoc_data pyexpat pyio pylong queue
		quopri random re readline reprlib resource rlcompleter runpy sched scproxy secrets select selectors sha1 sha256 sha3 sha512
		shelve shlex shutil signal site sitebuiltins smtpd smtplib sndhdr socket socketserver spwd sqlite3 sre sre_compile
		sre_constants sre_parse ssl stat statistics string stringprep strptime struct subprocess sunau symtable sys sysconfig syslog
		tabnanny tarfile telnetlib tempfile termios textwrap thread threading threading_local time timeit tkinter token tokenize
		tomllib trace traceback tracemalloc tty types typing unicodedata unittest urllib uu uuid venv warnings wave weakref weakrefset
		webbrowser winapi winreg winsound wsgiref xdrlib xml xmlrpc zipapp zipfile zipimport zlib zoneinfo zstd`) {
		names[name] = true
	}
	return names
})
