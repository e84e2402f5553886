package vm

import (
	"github.com/dop251/goja"

	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// worktree gives { path, branch }, with methods that are not enumerable, so that the value can be part of a result.
func (g *globals) worktree(c goja.FunctionCall) goja.Value {
	made := g.worktreeCall("worktree()", c, &scriptv1.Worktree{Action: scriptv1.WorktreeAction_WORKTREE_ACTION_MAKE})
	return g.requestThen(made, func(value goja.Value) {
		tree := value.(*goja.Object)
		path := tree.Get("path").String()
		method := func(name string, action scriptv1.WorktreeAction) {
			g.define(tree, name, g.promises.asyncFunction(name, func(c goja.FunctionCall) goja.Value {
				request := g.worktreeCall(name+"()", c, &scriptv1.Worktree{Action: action, Path: path})
				if request.Label == "" && made.Label != "" {
					request.Label = name + " " + made.Label
				}
				return g.request(request)
			}))
		}
		method("changes", scriptv1.WorktreeAction_WORKTREE_ACTION_CHANGES)
		method("apply", scriptv1.WorktreeAction_WORKTREE_ACTION_APPLY)
	})
}

func (g *globals) worktreeCall(function string, c goja.FunctionCall, worktree *scriptv1.Worktree) *scriptv1.Call {
	request := &scriptv1.Call{Kind: &scriptv1.Call_Worktree{Worktree: worktree}}
	g.read.options(function, c.Argument(0), options{
		"label": func(what string, v goja.Value) { request.Label = g.read.title(what, v) },
		"phase": func(what string, v goja.Value) { request.Phase = g.read.title(what, v) },
	})
	return request
}
