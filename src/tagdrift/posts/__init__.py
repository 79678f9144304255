"""What a post is: its schema, the hashtag rules and the weekly filter."""
