// Package supervisor judges the system calls with which a confined command opens and changes files, on Linux.
//
// Mounts hide and protect only what exists when the command starts, and do not say what they refused. So a seccomp
// filter hands each such call to Skein, which refuses it or carries it out. A call that opens a file or makes
// a name is never handed back to the kernel, since another thread of the command could change its path after the check.
package supervisor
