// Package pictures tests what agents see of pictures and other attachments.
package pictures
