package api

import (
	"context"
	"net/http"

	"earshot/internal/hub/access"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

func (s *Server) addTokens() {
	handle(s, op{route: "POST /tokens", summary: "Make a named token", scopes: ownerOnly, status: http.StatusCreated},
		func(ctx context.Context, in *struct{ Body access.Order }) (access.Issued, error) {
			return store.Write(ctx, s.DB, func(tx *store.Tx) (access.Issued, error) { return access.Create(tx, in.Body) })
		})
	handle(s, op{route: "GET /tokens", summary: "List the named tokens, all on one page", scopes: ownerOnly},
		func(ctx context.Context, _ *struct{}) (record.Page[access.Token], error) {
			tokens, err := access.List(s.DB.Read(ctx))
			return record.Page[access.Token]{Items: tokens, NextCursor: "0"}, err
		})
	handle(s, op{route: "DELETE /tokens/{id}", summary: "Revoke the token with this name", scopes: ownerOnly}, s.deleting(access.Revoke))
}
