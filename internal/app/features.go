package app

// features is what one feature hands to another, or to the commands.
type features struct {
	// signInLink returns a link that signs the owner in to the console.
	signInLink func() string
}
