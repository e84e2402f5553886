package vm

import (
	"github.com/dop251/goja"

	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// worktree gives { path, branch }, with methods that are not enumerable, so that the value can be part of a result.
func (r *realm) worktree(c goja.FunctionCall) goja.Value {
	made := r.worktreeCall("worktree()", c, &scriptv1.Worktree{Action: scriptv1.WorktreeAction_WORKTREE_ACTION_MAKE})
	return r.requestThen(made, func(value goja.Value) {
		tree := value.(*goja.Object)
		path := tree.Get("path").String()
		method := func(name string, action scriptv1.WorktreeAction) {
			r.define(tree, name, r.asyncFunction(name, func(c goja.FunctionCall) goja.Value {
				request := r.worktreeCall(name+"()", c, &scriptv1.Worktree{Action: action, Path: path})
				if request.Label == "" && made.Label != "" {
					request.Label = name + " " + made.Label
				}
				return r.request(request)
			}))
		}
		method("changes", scriptv1.WorktreeAction_WORKTREE_ACTION_CHANGES)
		method("apply", scriptv1.WorktreeAction_WORKTREE_ACTION_APPLY)
	})
}

func (r *realm) worktreeCall(function string, c goja.FunctionCall, worktree *scriptv1.Worktree) *scriptv1.Call {
	request := &scriptv1.Call{Kind: &scriptv1.Call_Worktree{Worktree: worktree}}
	r.readOptions(function, c.Argument(0), options{
		"label": func(what string, v goja.Value) { request.Label = r.title(what, v) },
		"phase": func(what string, v goja.Value) { request.Phase = r.title(what, v) },
	})
	return request
}
